# truth: {"launch": {"mpiexec": 2}}
# Work goes on between the calls of Test, and both ranks have the same.
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD


def interior():
    return sum(range(400_000))


for _ in range(150):
    request = world.Iallreduce(MPI.IN_PLACE, np.zeros(64))
    for _ in range(3):
        interior()
        request.Test()
    request.Wait()
