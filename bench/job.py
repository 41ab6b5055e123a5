"""What pysample costs a real job at its default rate, and how soon and how thriftily it works.

usage: job.py PYTHON_WITH_TORCH
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))

from tests.e2e.support.ticks import read_ticks  # noqa: E402

EXAMPLE = ["/usr/bin/python3", str(ROOT / "examples/slow_rank.py")]
MEET = """import time
from mpi4py import MPI
MPI.COMM_WORLD.Barrier()
if MPI.COMM_WORLD.rank == 0: print(time.time())
time.sleep(1)"""
TORCH = "import torch; x = torch.ones(300, 300); print(flush=True)\nwhile True: (x @ x).relu()"


def run(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=600)
    return time.monotonic() - start


def report(path: str) -> Any:
    return json.loads(subprocess.check_output(["pysample", "report", "--json", path]))


def slowdown(ranks: int, steps: int, pairs: int) -> None:
    launcher = ["mpiexec.openmpi", "--oversubscribe", "-n", str(ranks)]
    program = [*EXAMPLE, "--steps", str(steps)]
    ratios, shares, gaps = [], [], []
    for _ in range(pairs):
        with tempfile.TemporaryDirectory() as folder:
            alone = run([*launcher, *program])
            sampled = run([*launcher, "pysample", "record", "-q", "-o", folder, *program])
            result = report(folder)
        job = result["jobs"][0]
        ratios.append(sampled / alone - 1)
        shares.append(job["profiler_cpu_s"] / min(ranks, os.cpu_count() or 1) / sampled)
        gaps.append(1 - min(process["wall_s"] for process in result["processes"]) / job["real_s"])
    print(
        f"{ranks} ranks, {alone:.0f} s: {statistics.median(ratios):+.1%} longer "
        f"({min(ratios):+.1%} to {max(ratios):+.1%}); pysample takes "
        f"{statistics.median(shares):.1%} of the cores; the shortest rank's samples span all but "
        f"{statistics.median(gaps):.1%} of the job; {job['rate_hz']:.0f} Hz",
        flush=True,
    )


def start_up(ranks: int, pairs: int) -> None:
    launcher = ["timeout", "300", "mpiexec.openmpi", "--oversubscribe", "-n", str(ranks)]

    def seconds_until_all_run(*recorder: str) -> float:
        start = time.time()
        printed = subprocess.check_output([*launcher, *recorder, "/usr/bin/python3", "-c", MEET])
        return float(printed) - start

    times = []
    for _ in range(pairs):
        with tempfile.TemporaryDirectory() as folder:
            recorder = ["pysample", "record", "-q", "-o", folder]
            times.append((seconds_until_all_run(), seconds_until_all_run(*recorder)))
    alone, sampled = map(statistics.median, zip(*times, strict=True))
    print(f"{ranks} ranks start in {alone:.1f} s alone, and in {sampled:.1f} s", flush=True)


def first_sample(python: str, out: Path) -> None:
    with subprocess.Popen(["timeout", "60", python, "-c", TORCH], stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        pid = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
        delays, gaps = [], []
        for _ in range(5):
            start = time.time()
            run(["pysample", "record", "-q", "-p", pid, "-d", "1", "-o", str(out)])
            times = [micros / 1e6 for micros in read_ticks(out)]
            delays.append(times[0] - start)
            gaps.append(max(b - a for a, b in zip(times, times[1:], strict=False)))
        target.terminate()
    print(
        f"With torch at work: first sample after {statistics.median(delays) * 1e3:.0f} ms, "
        f"longest gap {statistics.median(gaps) * 1e3:.0f} ms (ticks are 5 to 15 ms apart)"
    )


def footprint(seconds: int, out: Path) -> None:
    command = ["timeout", "600", *EXAMPLE, "--steps", "100000000"]
    with subprocess.Popen(command) as target:
        record = [
            "pysample",
            "record",
            "-q",
            "-r1000",
            f"-d{seconds}",
            f"-p{target.pid}",
            f"-o{out}",
        ]
        peak = subprocess.check_output(["/usr/bin/time", "-f%M", *record], stderr=subprocess.STDOUT)
        target.terminate()
    samples = report(str(out))["processes"][0]["samples"]
    print(
        f"{samples} samples: {int(peak) / 1024:.1f} MiB of memory, "
        f"{out.stat().st_size / samples:.1f} bytes each on disk"
    )


def task_cost() -> None:
    use = ["-s", "import pysample", "with pysample.task('step'): pass"]
    print("A named task: ", end="", flush=True)
    subprocess.run([sys.executable, "-B", "-m", "timeit", *use], cwd=ROOT / "python", check=True)


def main() -> None:
    slowdown(ranks=2, steps=1000, pairs=3)
    slowdown(ranks=16, steps=200, pairs=3)
    slowdown(ranks=16, steps=800, pairs=1)
    start_up(ranks=128, pairs=3)
    with tempfile.TemporaryDirectory() as folder:
        first_sample(sys.argv[1], Path(folder, "out.prof"))
        for seconds in 6, 60:
            footprint(seconds, Path(folder, "out.prof"))
    task_cost()


if __name__ == "__main__":
    main()
