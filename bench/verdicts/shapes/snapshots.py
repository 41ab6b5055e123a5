# truth: {"launch": {"mpiexec": 2}, "kind": "straggler", "pattern": "compression", "ranks": [0], "function": "save_snapshot"}
# Now and then rank 0 compresses the whole field into a file, and rank 1 waits at the next reduction.
import os

import numpy as np
from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
mine = np.random.default_rng(world.rank).random(320_000)
field, energy = np.empty(2 * mine.size), np.zeros(1)


def evolve():
    for _ in range(8):
        energy[0] = np.cos(mine).sum()


def save_snapshot():
    if SHARE:
        np.savez_compressed("snapshot.npz", field[: int(field.size * SHARE)])  # cause


for step in range(126):
    evolve()
    world.Allreduce(MPI.IN_PLACE, energy)
    if step % 9 == 4:
        world.Gather(mine, field)
        if world.rank == 0:
            save_snapshot()
