# truth: {"launch": {"mpiexec": 3}, "kind": "serial", "function": "update_table"}
# After a short common part, the ranks update a table one after the other.
import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def compute():
    time.sleep(0.03)


def update_table():
    time.sleep(0.06)  # cause


for _ in range(18):
    compute()
    for turn in range(world.size):
        if turn == world.rank:
            update_table()
        world.Barrier()
