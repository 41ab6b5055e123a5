"""How long `report` and `flame` take on large jobs, and on many different stacks."""

import json
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

from job import EXAMPLE


def few_descriptors() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def measure(folder: str, *words: str) -> str:
    command = ["/usr/bin/time", "-f%e %M", "pysample", *words]
    result = subprocess.run(
        command, cwd=folder, capture_output=True, check=True, preexec_fn=few_descriptors
    )
    assert b"warning" not in result.stderr, result.stderr
    seconds, kibibytes = map(float, result.stderr.splitlines()[-1].split())
    return f"{seconds:.1f} s, {kibibytes / 1024:.0f} MiB"


def open_page(page: Path) -> str:
    script = Path(__file__).with_name("open_page.mjs")
    seen = json.loads(subprocess.check_output(["node", script, "/usr/bin/chromium", page]))
    assert not seen["problems"], seen["problems"]
    return f"{page.stat().st_size / 1e6:.1f} MB, and opens in {seen['seconds']:.1f} s"


def distinct_stacks(seconds: int, depth: int) -> None:
    program = [str(Path(__file__).with_name("programs") / "distinct_stacks.py"), str(seconds)]
    record = ["record", "-q", "-r1000", "-o", "out.prof", "/usr/bin/python3", *program, str(depth)]
    with tempfile.TemporaryDirectory() as folder:
        print(f"{seconds} s of stacks that are {depth} deep\n  record: {measure(folder, *record)}")
        for words in ["report"], ["flame"], ["report", "-o", "all.html"], ["diff", "out.prof"]:
            print(f"  {' '.join(words)}: {measure(folder, *words, 'out.prof')}", flush=True)


def main() -> None:
    for seconds, depth in (3, 40), (30, 40), (9, 900):
        distinct_stacks(seconds, depth)
    with tempfile.TemporaryDirectory() as folder:
        record = ["pysample", "record", "--mpi", "-q", "-o", "real/", *EXAMPLE, "--steps", "1000"]
        subprocess.run(["mpiexec.openmpi", "-n", "2", *record], cwd=folder, check=True, timeout=600)
        real = sorted(map(str, Path(folder, "real").iterdir()))
        for ranks, seconds in (1024, 60), (1024, 600), (4096, 10), (1, 86400):
            scale = ["scale_recordings", "large", str(ranks), str(seconds), *real]
            subprocess.run(scale, cwd=folder, check=True)
            print(f"{ranks} ranks of {seconds} s")
            for words in ["report"], ["flame"], ["report", "-o", "all.html"]:
                print(f"  {' '.join(words)}: {measure(folder, *words, 'large')}", flush=True)
            print(f"  the page has {open_page(Path(folder, 'all.html'))}")
            shutil.rmtree(Path(folder, "large"))


if __name__ == "__main__":
    main()
