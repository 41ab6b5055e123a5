"""Every rank binds itself to the same core, as two mpiexec jobs on one host do: `shared-cores`.

    mpiexec -n 2 --bind-to none pysample record -o profiles/ -- python3 examples/shared_cores.py

With --healthy each takes a core of its own.
"""

import os
import sys
import time

from mpi4py import MPI


def compute(cpu_seconds: float = 1.5) -> None:
    end = time.process_time() + cpu_seconds
    while time.process_time() < end:
        sum(number * number for number in range(100_000))


if __name__ == "__main__":
    cores = sorted(os.sched_getaffinity(0))
    index = MPI.COMM_WORLD.rank % len(cores) if "--healthy" in sys.argv else 0
    os.sched_setaffinity(0, {cores[index]})
    compute()
