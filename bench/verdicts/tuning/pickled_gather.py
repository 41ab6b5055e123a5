# truth: {"launch": {"mpiexec": 2}, "kind": "pickling"}
# Lists of small objects are gathered.
from mpi4py import MPI

world = MPI.COMM_WORLD

particles = [(float(index), str(index), [index]) for index in range(150_000)]
for _ in range(20):
    world.gather(particles)  # cause
