# truth: {"launch": {"mpiexec": 2}, "kind": "straggler", "ranks": [0], "function": "slow"}
# Rank 0 is slow. Others wait politely with Test()+sleep.
import time

from mpi4py import MPI

c = MPI.COMM_WORLD


def slow():
    t = time.thread_time()
    while time.thread_time() - t < 0.1:  # cause
        sum(range(500))  # cause


def wait(q):
    while not q.Test():
        time.sleep(0.001)


for _ in range(30):
    if c.rank == 0:
        slow()
    wait(c.Ibarrier())
