"""Prints the share of its time that a tight loop loses in gaps, with Allreduce and without."""

import statistics
from time import perf_counter_ns as clock

import numpy as np
from mpi4py import MPI

GAP_NS = 15_000  # One step takes a few microseconds, so a longer one has been interrupted.
world, value = MPI.COMM_WORLD, np.zeros(1)


def lost_share(communicator):
    world.Barrier()
    lost = 0
    last = start = clock()
    value[0] = 0
    while not value[0]:
        value[0] = last - start > 2e8
        communicator.Allreduce(MPI.IN_PLACE, value)
        now = clock()
        lost += now - last if now - last > GAP_NS else 0
        last = now
    return lost / (last - start)


shares = [(lost_share(world), lost_share(MPI.COMM_SELF)) for _ in range(12)]
if world.rank == 0:
    print(*map(statistics.median, zip(*shares, strict=True)))
