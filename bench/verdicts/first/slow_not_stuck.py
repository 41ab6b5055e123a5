# truth: {"launch": {"mpiexec": 2}, "record": ["-d", "3"], "kind": "communication"}
# Healthy: one line of communication-bound work, which finishes.

import numpy as np
from mpi4py import MPI

c = MPI.COMM_WORLD
a = np.ones(8_000_000)
b = np.empty_like(a)
for _ in range(300):
    c.Allreduce(a, b)  # cause
print("finished")
