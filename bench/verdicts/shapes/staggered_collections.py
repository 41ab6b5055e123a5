# truth: {"launch": {"mpiexec": 2}, "kind": "straggler", "ranks": [0, 1], "function": "collect_garbage"}
# The ranks have equal totals, but each collects its garbage at steps where the other does not.
import gc
import os

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
gc.disable()
graph = [{"node": node, "edges": [node]} for node in range(280_000)]
phases, order = np.linspace(0, 50, 250_000), np.zeros(1)


def couple():
    for _ in range(10):
        order[0] = np.cos(phases).sum()


def collect_garbage(count):
    if count % 2 < 2 * SHARE:
        gc.collect()  # cause


for step in range(64):
    couple()
    count, place = divmod(step, 4)
    if place == 2 * world.rank:
        collect_garbage(count)
    world.Allreduce(MPI.IN_PLACE, order)
