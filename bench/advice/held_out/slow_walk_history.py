"""Keeps every position of a random walk, and then estimates pi."""

import random
import sys
import time

REWRITE = "rewrite" in sys.argv


def walk(steps):
    path = [0]
    while len(path) < steps:
        position = path[-1] + random.choice((-1, 1))
        if REWRITE:
            path.append(position)
        else:
            path = path + [position]  # slow: growing-copy
    return path


def inside_circle(throws):
    hits = 0
    for _ in range(throws):
        x, y = random.random(), random.random()
        hits += x * x + y * y < 1
    return hits / throws


random.seed(15)
start = time.process_time()
path = walk(30_000)
print("seconds:", time.process_time() - start, file=sys.stderr)
print(max(path), f"{4 * inside_circle(6_000_000):.5f}")
