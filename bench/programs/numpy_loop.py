"""A stencil whose every operation makes a temporary. It prints its seconds.

usage: numpy_loop.py LENGTH STEPS
"""

import random
import sys
import time

import numpy as np

length, steps = map(int, sys.argv[1:])
# Where the arrays start within a cache line changes the speed by a quarter. Without this padding,
# each profiler would always get the same place, by chance a good or a bad one.
padding = bytearray(random.randrange(100_000, 104_096))
field = np.linspace(0, 1, length)
start = time.perf_counter()
for _ in range(steps):
    field[1:-1] = 0.5 * field[1:-1] + 0.25 * (field[:-2] + field[2:])
    energy = (field * field).sum()
print("seconds", time.perf_counter() - start)
