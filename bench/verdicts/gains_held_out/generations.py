# truth: {"launch": {"mpiexec": 4}, "kind": "straggler", "function": "simulate_outlier"}
# A master hands out each generation on demand, and one candidate in its middle takes long.
import os
import time

from mpi4py import MPI

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
world = MPI.COMM_WORLD


def simulate():
    time.sleep(0.04)


def simulate_outlier():
    time.sleep(0.42 * SHARE)  # cause


def evaluate(candidates):
    idle, status = list(range(1, world.size)), MPI.Status()
    while candidates or len(idle) < world.size - 1:
        if candidates and idle:
            world.send(candidates.pop(), idle.pop())
        else:
            world.recv(status=status)
            idle.append(status.source)


if world.rank == 0:
    for _ in range(7):
        evaluate(list(range(12)))
    for worker in range(1, world.size):
        world.send(None, worker)
else:
    while (candidate := world.recv(source=0)) is not None:
        (simulate_outlier if candidate == 5 else simulate)()
        world.send(candidate, 0)
