#!/usr/bin/env python3
"""Measures `dump --job` on the made-up answers of 1,024 hosts with 64 ranks each.

The answers are written to a file first, and a launcher that only prints that file stands for srun.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HOSTS, RANKS_OF_HOST = 1024, 64
RANKS = HOSTS * RANKS_OF_HOST
Place = tuple[int, dict[str, Any]]  # A line, and the attributes of its MPI call.
BARRIER = {"mpi.function": "MPI_Barrier", "mpi.members": "all", "mpi.collective": 1}
RECEIVE = {"mpi.function": "MPI_Mprobe", "mpi.members": "all"}
SHAPES: dict[str, Callable[[int], Place]] = {
    "one rank is absent": lambda rank: (9, {}) if rank == 40_000 else (5, BARRIER),
    "half are absent": lambda rank: (9, {}) if rank % 2 else (5, BARRIER),
    "a ring of receives": lambda rank: (7, {**RECEIVE, "mpi.sources": str((rank + 1) % RANKS)}),
    "all wait for any": lambda _: (7, {**RECEIVE, "mpi.any_source": 1}),
    "at work on 16 lines": lambda rank: (10 + rank % 16, {}),
}
# It ends as the helpers would, which go on saying that no rank has moved.
LAUNCHER = 'cat "$0/stacks"; sleep 0.6; cat "$0/ends"'


def lines(host: int, message: str) -> Iterator[str]:
    data = message.encode()
    for start in range(0, len(data), 400):
        ending = "more" if start + 400 < len(data) else "end"
        yield f"@pysample node{host:04} 1 {data[start : start + 400].hex()} {ending}\n"


def answer(host: int, shape: Callable[[int], Place]) -> str:
    processes, seen = [], set()
    for rank in range(host * RANKS_OF_HOST, (host + 1) * RANKS_OF_HOST):
        line, call = shape(rank)
        thread = {"tid": rank, "name": "MainThread", "state": [0, False, False], "mpi": call}
        thread["site"] = ["solve", "/project/solver.py", line, call.get("mpi.function", "")]
        if line not in seen:
            seen.add(line)
            frames = [[0, f"level{depth}", "/project/solver.py", "", line] for depth in range(30)]
            thread |= {"frames": frames, "variables": []}
        process = {"pid": rank, "likeness": line, "seconds": 0.4, "threads": [thread]}
        processes.append({**process, "rank": rank, "size": RANKS, "job": "1.0"})
    return "s" + json.dumps(processes, separators=(",", ":"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pysample", default=str(Path(__file__).parents[1] / "build/bin/pysample"))
    binary = parser.parse_args().pysample
    is_good = True
    for name, shape in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "stacks").open("w") as stacks, Path(folder, "ends").open("w") as ends:
                for host in range(HOSTS):
                    stacks.writelines(lines(host, answer(host, shape)))
                    ends.writelines([*lines(host, "m"), *lines(host, "e0 0")])
            start = time.monotonic()
            command = [binary, "dump", "--job=1", "--wait=60", f"--via=sh -c '{LAUNCHER}' {folder}"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as dump:
                text = dump.stdout.read() if dump.stdout else ""
                _, status, usage = os.wait4(dump.pid, 0)
            seconds, megabytes = time.monotonic() - start, usage.ru_maxrss / 1000
        print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB, deadlock: {'deadlock' in text}")
        is_good = is_good and status == 0 and seconds <= 5 and megabytes <= 500
    return not is_good


if __name__ == "__main__":
    sys.exit(main())
