"""A stencil whose every operation makes a temporary. It prints its seconds.

usage: numpy_loop.py LENGTH
"""

import random
import sys
import time

import numpy as np

length = int(sys.argv[1])
# Where the arrays start within a cache line changes the speed by a quarter. Without this padding,
# each profiler would always get the same place, by chance a good or a bad one.
padding = bytearray(random.randrange(100_000, 104_096))


def make_step():
    field = np.linspace(0, 1, length)

    def step():
        for _ in range(4_000_000 // length):
            field[1:-1] = 0.5 * field[1:-1] + 0.25 * (field[:-2] + field[2:])
            (field * field).sum()

    return step


if __name__ == "__main__":
    step, start = make_step(), time.perf_counter()
    for _ in range(20):
        step()
    print("seconds", time.perf_counter() - start)
