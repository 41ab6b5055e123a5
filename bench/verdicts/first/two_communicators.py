# truth: {"launch": {"mpiexec": 4}, "kind": "straggler", "ranks": [1], "function": "ocean_slow"}
# Two independent groups. A={0,1}: rank 1 is slow. B={2,3}: balanced, never waits for A.
import time

from mpi4py import MPI

w = MPI.COMM_WORLD
r = w.rank
sub = w.Split(r // 2)


def ocean_slow():
    time.sleep(0.06)  # cause


def ocean():
    time.sleep(0.02)


def atmosphere():
    time.sleep(0.08)


for _ in range(50):
    if r < 2:
        ocean()
        if r == 1:
            ocean_slow()
    else:
        atmosphere()
    sub.Barrier()
