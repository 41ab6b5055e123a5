# truth: {"launch": {"mpiexec": 16}, "kind": "straggler", "ranks": [11], "function": "refine_patch"}
# One rank of sixteen has a finer patch, and all share their fluxes after each step.
import os
import time

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
flux, fluxes = np.ones(16), np.empty((world.size, 16))


def advance():
    time.sleep(0.03)


def refine_patch():
    time.sleep(0.05 * SHARE)  # cause


for _ in range(38):
    advance()
    if world.rank == 11:
        refine_patch()
    world.Allgather(flux, fluxes)
