# truth: {"launch": {"mpiexec": 5}, "kind": "straggler", "function": "dock_flexible"}
# A master hands out tasks on demand, and the last is long. Any worker may get it.
import os
import time

from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD
LIGANDS = 81


def dock_rigid(ligand):
    time.sleep(0.07 + 0.012 * (ligand % 4))


def dock_flexible():
    time.sleep(1.6 * SHARE)  # cause


if world.rank == 0:
    for ligand in [*range(LIGANDS), *[None] * (world.size - 1)]:
        world.send(ligand, world.recv())
else:
    while (ligand := world.sendrecv(world.rank, 0, source=0)) is not None:
        if ligand == LIGANDS - 1:
            dock_flexible()
        else:
            dock_rigid(ligand)
world.Barrier()
