# truth: {"launch": {"mpiexec": 16}, "kind": "straggler", "ranks": [9], "function": "coastline"}
# Tiles of a square grid talk only to their neighbours, and an inner one has more to do.
import os
import time

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
grid = MPI.COMM_WORLD.Create_cart([4, 4], periods=[False, False])
neighbours = [*grid.Shift(0, 1), *grid.Shift(1, 1)]
border, ghosts = np.ones(100), np.empty((4, 100))


def open_water():
    time.sleep(0.024)


def borders():
    time.sleep(0.006)


def coastline():
    time.sleep(0.028 * SHARE)  # cause


for _ in range(48):
    pending = []
    for side, rank in enumerate(neighbours):
        pending += [grid.Irecv(ghosts[side], rank), grid.Isend(border, rank)]
    open_water()
    MPI.Request.Waitall(pending)
    borders()
    if grid.rank == 9:
        coastline()
