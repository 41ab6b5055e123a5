# truth: {"launch": {"mpiexec": 2}, "kind": "pickling"}
# All time is (un)pickling, not network or waiting.
from mpi4py import MPI

c = MPI.COMM_WORLD
data = [{"id": i, "x": float(i), "s": str(i)} for i in range(200000)] if c.rank == 0 else None
for _ in range(15):
    got = c.bcast(data, root=0)  # cause
