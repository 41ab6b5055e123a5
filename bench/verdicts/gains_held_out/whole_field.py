# truth: {"launch": {"mpiexec": 2}, "kind": "communication", "function": "share_field"}
# Balanced ranks gather the whole field several times in each step.
import os
import time

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
part, field = np.ones(4_000_000), np.ones((2, 4_000_000))


def smooth():
    end = time.perf_counter() + 0.03
    while time.perf_counter() < end:
        sum(range(1000))


def share_field():
    for _ in range(int(8 * SHARE)):
        world.Allgather(part, field)  # cause


for _ in range(36):
    smooth()
    share_field()
