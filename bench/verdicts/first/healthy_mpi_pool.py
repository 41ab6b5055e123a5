# truth: {"launch": {"mpiexec": 4}, "python": ["-m", "mpi4py.futures"]}
# Healthy: MPIPoolExecutor, 60 equal tasks.
import time

from mpi4py.futures import MPIPoolExecutor


def task(i):
    time.sleep(0.1)
    return i


if __name__ == "__main__":
    with MPIPoolExecutor() as ex:
        print(sum(ex.map(task, range(80))))
