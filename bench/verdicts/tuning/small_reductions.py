# truth: {"launch": {"mpiexec": 2}, "kind": "communication"}
# Each number is reduced by itself.
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD

part, total = np.ones(1), np.zeros(1)
for _ in range(1_200_000):
    world.Allreduce(part, total)  # cause
