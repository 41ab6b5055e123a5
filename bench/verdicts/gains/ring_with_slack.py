# truth: {"launch": {"mpiexec": 5}, "kind": "straggler", "ranks": [3], "function": "resolve_contacts", "decoy": "tally"}
# Halos go round a ring. Rank 0 is busy with statistics, but only in time that it would wait anyway.
import os
import time

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
edge, halo = np.ones(64), np.empty(64)


def integrate():
    time.sleep(0.025)


def resolve_contacts():
    time.sleep(0.06 * SHARE)  # cause


def tally():
    end = time.perf_counter() + 0.015
    while time.perf_counter() < end:
        sum(range(1000))


for _ in range(40):
    integrate()
    if world.rank == 3:
        resolve_contacts()
    if world.rank == 0:
        tally()
    world.Sendrecv(edge, right, recvbuf=halo, source=left)
    world.Sendrecv(edge, left, recvbuf=halo, source=right)
