# truth: {"launch": {"mpiexec": 2}, "kind": "straggler", "ranks": [1], "function": "refine"}
# Rank 0 polls without a pause.
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD


def relax():
    return sum(range(300_000))


def refine():
    return sum(range(3_000_000))  # cause


for _ in range(60):
    relax()
    if world.rank == 1:
        refine()
    request = world.Iallreduce(MPI.IN_PLACE, np.zeros(4))
    while not request.Test():
        pass
