# truth: {"launch": {"mpiexec": 2}, "kind": "straggler", "ranks": [0], "function": "spectrum"}
# Rank 0 alone finds eigenvalues in each step.
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD


def sample():
    return np.random.rand(300, 300)


def spectrum(matrix):
    return np.linalg.eigvals(matrix)  # cause


for _ in range(50):
    matrix = sample()
    world.Allreduce(MPI.IN_PLACE, matrix)
    if world.rank == 0:
        spectrum(matrix)
