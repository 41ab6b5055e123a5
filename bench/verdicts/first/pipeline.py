# truth: {"launch": {"mpiexec": 4}, "kind": "serial", "function": "sweep"}
# Serialised sweep: each rank waits for its predecessor; the work is equal.
import time

from mpi4py import MPI

c = MPI.COMM_WORLD
r, n = c.rank, c.size


def sweep():
    time.sleep(0.05)  # cause


for _ in range(20):
    if r:
        c.recv(source=r - 1)
    sweep()
    if r < n - 1:
        c.send(0, dest=r + 1)
    c.Barrier()
