# truth: {"launch": {"mpiexec": 1, "spawns": true}}
# A master waits for two busy workers that it spawned, which are a job of their own.
import time

from mpi4py.futures import MPIPoolExecutor


def anneal(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        sum(range(1000))


if __name__ == "__main__":
    with MPIPoolExecutor(max_workers=2) as workers:
        list(workers.map(anneal, [2.8] * 2))
