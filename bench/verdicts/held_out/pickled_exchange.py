# truth: {"launch": {"mpiexec": 2}, "kind": "pickling"}
# Neighbours exchange dictionaries.
from mpi4py import MPI

world = MPI.COMM_WORLD

cells, other = {(x, y): float(x) for x in range(300) for y in range(300)}, 1 - world.rank
for _ in range(40):
    world.sendrecv(cells, other, source=other)  # cause
