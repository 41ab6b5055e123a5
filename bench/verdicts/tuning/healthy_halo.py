# truth: {"launch": {"mpiexec": 2}}
# A balanced stencil with a halo exchange.
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD

grid, halo, other = np.random.rand(700, 700), np.zeros(700), 1 - world.rank
for _ in range(1000):
    grid[1:-1] = 0.5 * (grid[2:] + grid[:-2])
    world.Sendrecv(grid[1], other, 0, halo, other)
