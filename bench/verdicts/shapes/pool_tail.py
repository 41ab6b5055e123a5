# truth: {"needs": "multiprocessing", "kind": "straggler", "function": "factor_hard"}
# The last task of a pool of two processes lasts as long as all the others together took.
import multiprocessing
import os
import time

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
NUMBERS = 171


def factor_easy():
    end = time.perf_counter() + 0.02
    while time.perf_counter() < end:
        sum(range(1000))


def factor_hard():
    end = time.perf_counter() + 1.8 * SHARE
    while time.perf_counter() < end:  # cause
        sum(range(1000))  # cause


def factor(index):
    (factor_hard if index == NUMBERS - 1 else factor_easy)()


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        list(pool.imap_unordered(factor, range(NUMBERS)))
