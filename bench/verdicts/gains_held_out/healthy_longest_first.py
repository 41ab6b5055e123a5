# truth: {"needs": "multiprocessing"}
# A pool starts with its long task, and the short ones fill the other worker's time.
import time
from concurrent.futures import ProcessPoolExecutor


def simulate(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        sum(range(1000))


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(simulate, [2.6] + [0.05] * 84))
