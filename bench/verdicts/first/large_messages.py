# truth: {"launch": {"mpiexec": 2}, "kind": "communication"}
# Balanced ranks; all the time goes into moving data.
import numpy as np
from mpi4py import MPI

c = MPI.COMM_WORLD
a = np.ones(8_000_000)
b = np.empty_like(a)
for _ in range(80):
    c.Allreduce(a, b)  # cause
