# truth: {"launch": {"mpiexec": 5}}
# The ranks of a ring do different things for the same time.
import time

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
edge, halo = np.ones(64), np.empty(64)


def solid():
    time.sleep(0.08)


def fluid():
    time.sleep(0.08)


for _ in range(40):
    (solid if world.rank == 3 else fluid)()
    world.Sendrecv(edge, right, recvbuf=halo, source=left)
    world.Sendrecv(edge, left, recvbuf=halo, source=right)
