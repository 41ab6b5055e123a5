# truth: {"needs": "multiprocessing"}
# No file I/O at all: a healthy multiprocessing pool (spawn).
import multiprocessing as mp


def task(i):
    s = 0
    for k in range(2_000_000):
        s += k


if __name__ == "__main__":
    with mp.get_context("spawn").Pool(2) as p:
        p.map(task, range(24))
