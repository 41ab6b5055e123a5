# truth: {"launch": {"mpiexec": 6}, "kind": "straggler", "ranks": [0], "function": "checkpoint"}
# Chain halo exchange; rank 0 hiccups every 10th step, and the delay travels down the chain.
import time

import numpy as np
from mpi4py import MPI

c = MPI.COMM_WORLD
r, n = c.rank, c.size


def stencil():
    time.sleep(0.05)


def checkpoint():
    time.sleep(0.15)  # cause


nb = [x for x in (r - 1, r + 1) if 0 <= x < n]
s = np.zeros(100)
b = [np.zeros(100) for _ in nb]
for i in range(80):
    stencil()
    if r == 0 and i % 10 == 0:
        checkpoint()
    q = [c.Irecv(x, p) for x, p in zip(b, nb, strict=False)] + [c.Isend(s, p) for p in nb]
    MPI.Request.Waitall(q)
