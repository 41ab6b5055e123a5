# truth: {"launch": {"mpiexec": 3}, "kind": "straggler", "ranks": [0, 1, 2], "function": "burn_front"}
# A flame crosses the domain, so each rank is the late one for a third of the run.
import os
import time

from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD


def diffuse():
    time.sleep(0.03)


def burn_front():
    time.sleep(0.045 * SHARE)  # cause


for step in range(45):
    diffuse()
    if step // 15 == world.rank:
        burn_front()
    world.allreduce(1e-3, MPI.MIN)
