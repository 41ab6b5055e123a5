# truth: {"launch": {"mpiexec": 6}, "kind": "straggler", "ranks": [2], "function": "glaciers"}
# Rank 2 is late, but rank 5 is nearly as late, so mending rank 2 gains little.
import os
import time

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD


def soil():
    time.sleep(0.024)


def rivers():
    time.sleep(0.038)


def glaciers():
    time.sleep(0.044 * SHARE)  # cause


for _ in range(48):
    soil()
    if world.rank == 2:
        glaciers()
    elif world.rank == 5:
        rivers()
    world.Allreduce(MPI.IN_PLACE, np.zeros(3))
