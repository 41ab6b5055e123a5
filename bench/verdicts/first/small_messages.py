# truth: {"launch": {"mpiexec": 2}, "kind": "communication"}
# Balanced ranks; all the time goes into 8-byte round trips.
import numpy as np
from mpi4py import MPI

c = MPI.COMM_WORLD
a = np.zeros(1)
for _ in range(1_500_000):
    if c.rank == 0:
        c.Send(a, 1)  # cause
        c.Recv(a, 1)  # cause
    else:
        c.Recv(a, 0)  # cause
        c.Send(a, 0)  # cause
