# truth: {"launch": {"mpiexec": 4}, "python": ["-m", "mpi4py.futures"], "kind": "straggler", "ranks": [0], "function": "postprocess"}
# Bad: the master spends 80% of the time in a serial step; workers are idle.
import time

from mpi4py.futures import MPIPoolExecutor


def task(i):
    time.sleep(0.05)
    return i


def postprocess():
    time.sleep(0.4)  # cause


if __name__ == "__main__":
    with MPIPoolExecutor() as ex:
        for _ in range(10):
            list(ex.map(task, range(6)))
            postprocess()
