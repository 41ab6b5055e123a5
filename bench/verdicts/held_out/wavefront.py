# truth: {"launch": {"mpiexec": 2}, "kind": "serial", "function": "substitute"}
# Each rank needs the result of the other before it can begin.
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD

edge, other = np.zeros(50), 1 - world.rank


def substitute():
    return sum(range(1_500_000))  # cause


for step in range(80):
    if step > 0 or world.rank == 1:
        world.Recv(edge, other)
    substitute()
    if step < 79 or world.rank == 0:
        world.Send(edge, other)
