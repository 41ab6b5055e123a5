# truth: {"launch": {"mpiexec": 2}, "kind": "straggler", "ranks": [0], "function": "partition_mesh"}
# Rank 0 keeps rank 1 waiting twice, for different reasons. The first delay is the longer.
import os
import time

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD


def partition_mesh():
    end = time.perf_counter() + 1.9 * SHARE
    while time.perf_counter() < end:  # cause
        sum(range(1000))  # cause


def write_solution():
    np.savetxt("solution.txt", np.full((800_000, 3), 0.5))


if world.rank == 0:
    partition_mesh()
world.Exscan(np.ones(1), np.zeros(1))
if world.rank == 0:
    write_solution()
world.Dup().Free()
