# truth: {"launch": {"mpiexec": 2}, "kind": "communication"}
# A large array is transposed among the ranks for little work.
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD

rows, columns = np.ones((2, 3_000_000)), np.ones((2, 3_000_000))
for _ in range(250):
    world.Alltoall(rows, columns)  # cause
    columns[0, :100_000] *= 0.5
