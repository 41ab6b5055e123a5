# truth: {"launch": {"mpiexec": 16}, "kind": "straggler", "ranks": [13], "function": "melt_ice"}
# Sixteen ranks in a chain. One is late at every second step, and another is a little slow at all.
import os
import time

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
neighbours = [rank for rank in (world.rank - 1, world.rank + 1) if 0 <= rank < world.size]
edge, halos = np.ones(32), np.empty((2, 32))


def advect():
    time.sleep(0.04 if world.rank == 2 else 0.03)


def melt_ice():
    time.sleep(0.08 * SHARE)  # cause


for step in range(44):
    advect()
    if world.rank == 13 and step % 2:
        melt_ice()
    requests = [world.Irecv(halos[side], rank) for side, rank in enumerate(neighbours)]
    MPI.Request.Waitall(requests + [world.Isend(edge, rank) for rank in neighbours])
    if step % 11 == 10:
        world.Barrier()
