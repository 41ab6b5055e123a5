# truth: {"launch": {"mpiexec": 3}, "kind": "straggler", "ranks": [2], "function": "assemble"}
# Two ranks poll with Iprobe and sleep for what rank 2 makes.
import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def assemble():
    time.sleep(0.12)  # cause


def solve():
    time.sleep(0.02)


def receive():
    while True:
        if world.Iprobe(source=2):
            return world.recv(source=2)
        time.sleep(0.005)


for step in range(25):
    if world.rank == 2:
        assemble()
        for other in 0, 1:
            world.send(step, other)
    else:
        receive()
    solve()
