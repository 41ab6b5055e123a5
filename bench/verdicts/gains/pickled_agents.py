# truth: {"launch": {"mpiexec": 2}, "kind": "pickling", "function": "migrate"}
# Two ranks swap lists of small objects after each step.
import os
import time

from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
other = 1 - world.rank
agents = [(index, float(index), str(index)) for index in range(70_000)]


def interact():
    end = time.perf_counter() + 0.03
    while time.perf_counter() < end:
        sum(range(1000))


def migrate():
    for _ in range(int(2 * SHARE)):
        world.sendrecv(agents, other, source=other)  # cause


for _ in range(36):
    interact()
    migrate()
