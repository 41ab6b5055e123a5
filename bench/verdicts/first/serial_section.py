# truth: {"launch": {"mpiexec": 2}, "kind": "straggler", "ranks": [0], "function": "burn"}
# Rank 0 makes the mesh alone.
import time

from mpi4py import MPI

c = MPI.COMM_WORLD


def burn(s):
    t = time.thread_time()
    while time.thread_time() - t < s:  # cause
        sum(range(500))  # cause


def make_mesh():
    burn(2.5)


def solve():
    burn(0.5)


if c.rank == 0:
    make_mesh()
c.bcast(1)
solve()
c.Barrier()
