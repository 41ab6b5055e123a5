# truth: {"launch": {"mpiexec": 4}, "kind": "straggler", "ranks": [0], "function": "boundary"}
# 1-D chain halo exchange; only rank 0 is slow. The delay travels 0->1->2->3.
import time

import numpy as np
from mpi4py import MPI

c = MPI.COMM_WORLD
r, n = c.rank, c.size


def stencil():
    time.sleep(0.004)


def boundary():
    time.sleep(0.04)  # cause


nb = [x for x in (r - 1, r + 1) if 0 <= x < n]
s = np.zeros(100)
b = [np.zeros(100) for _ in nb]
for _ in range(80):
    stencil()
    if r == 0:
        boundary()
    q = [c.Irecv(x, p) for x, p in zip(b, nb, strict=False)] + [c.Isend(s, p) for p in nb]
    MPI.Request.Waitall(q)
