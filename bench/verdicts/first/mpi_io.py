# truth: {"launch": {"mpiexec": 2}, "kind": "io"}
# Balanced job that does nothing but write files through MPI-IO.
import numpy as np
from mpi4py import MPI

c = MPI.COMM_WORLD
a = np.ones(4_000_000)
f = MPI.File.Open(c, "out.bin", MPI.MODE_CREATE | MPI.MODE_WRONLY)
for _ in range(40):
    f.Write_at_all(c.rank * a.nbytes, a)  # cause
    f.Sync()  # cause
f.Close()
