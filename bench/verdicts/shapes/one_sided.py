# truth: {"launch": {"mpiexec": 4}, "kind": "straggler", "ranks": [1], "function": "sort_cells"}
# Rank 1 computes between two fences, so the others wait at the second.
import os
import time

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
charges = np.ones(128)
window = MPI.Win.Allocate(charges.nbytes, charges.itemsize, comm=world)


def scatter_charges():
    time.sleep(0.024)


def sort_cells():
    end = time.perf_counter() + 0.034 * SHARE
    while time.perf_counter() < end:  # cause
        sum(range(1000))  # cause


for _ in range(55):
    scatter_charges()
    window.Fence()
    window.Put(charges, (world.rank - 1) % world.size)
    if world.rank == 1:
        sort_cells()
    window.Fence()
window.Free()
