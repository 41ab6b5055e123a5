"""What pysample and Austin cost the programs in programs/, at 100 Hz.

usage: real.py PYTHON_WITH_TENSORFLOW PYTHON_WITH_TORCH
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
RUNS = 3
PAIRS = 7
PROFILERS = {
    "pysample": "pysample record -q -r 100 --pid {pid} -d {seconds} -o {out}.prof",
    "Austin 3.7": "austin -i 10000 -x {seconds} -o {out}.txt -p {pid}",
}
# A rank and its profiler share a core under mpiexec.
ONE_CORE = ["taskset", "-c", "0"]


def cost_of(command: str, pid: int, seconds: int) -> tuple[float, float]:
    """The profiler's share of a core, and its peak memory in MiB."""
    with tempfile.TemporaryDirectory() as folder:
        words = command.format(pid=pid, seconds=seconds, out=Path(folder, "out")).split()
        with subprocess.Popen([*ONE_CORE, *words], stderr=subprocess.DEVNULL) as profiler:
            usage = os.wait4(profiler.pid, 0)[2]
    return (usage.ru_utime + usage.ru_stime) / seconds, usage.ru_maxrss / 1024


def print_attached(python: str, name: str, seconds: int = 5) -> None:
    command = ["timeout", "300", *ONE_CORE, python, str(PROGRAMS / name)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as target:
        assert target.stdout and target.stdout.readline(), f"{name} did not start"
        pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
        runs = [[cost_of(words, pid, seconds) for words in PROFILERS.values()] for _ in range(RUNS)]
        target.terminate()
    medians = [
        map(statistics.median, zip(*costs, strict=True)) for costs in zip(*runs, strict=True)
    ]
    cells = " | ".join(f"{share:.1%}, {memory:.0f} MiB" for share, memory in medians)
    print(f"| `{name}`, {seconds} s | {cells} |", flush=True)


def print_allreduce() -> None:
    def lost(*recorder: str) -> list[float]:
        launcher = ["timeout", "120", "mpiexec.openmpi", "-n", "2"]
        program = ["/usr/bin/python3", str(PROGRAMS / "allreduce.py")]
        return list(map(float, subprocess.check_output([*launcher, *recorder, *program]).split()))

    with tempfile.TemporaryDirectory() as folder:
        recorder = ["pysample", "record", "-q", "-r", "100", "-o", folder]
        pairs = [(lost(), lost(*recorder)) for _ in range(PAIRS)]
    job, rank = (statistics.median(after[i] - before[i] for before, after in pairs) for i in (0, 1))
    print(f"Allreduce: the job loses {job:.2%}, and one rank {rank:.2%}: {job / rank:.2f} times")


def main() -> None:
    with_tensorflow, with_torch = sys.argv[1:]
    print(f"| Program | {' | '.join(PROFILERS)} |\n|---|{'---|' * len(PROFILERS)}")
    print_attached(with_tensorflow, "inference.py")
    print_attached(with_tensorflow, "inference.py", seconds=10)
    print_attached(with_torch, "training.py")
    print_attached("/usr/bin/python3", "waking_threads.py")
    print_allreduce()


if __name__ == "__main__":
    main()
