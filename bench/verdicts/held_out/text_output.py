# truth: {"launch": {"mpiexec": 2}, "kind": "io", "function": "save"}
# Each rank writes its field as text in each step.
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD

field = np.random.rand(20_000, 8)


def save():
    np.savetxt(f"field{world.rank}.txt", field)  # cause


for _ in range(30):
    field = np.sqrt(field)
    save()
    world.Barrier()
