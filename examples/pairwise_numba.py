"""Distances between all pairs of points, compiled by numba and run on several threads.

    pysample record -t -o flame.svg -- python3 examples/pairwise_numba.py

The compiled functions appear by name, on the worker threads too.
"""

import argparse
import time

import numba
import numpy as np


@numba.njit(inline="never")
def distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for axis in range(len(a)):
        total += (a[axis] - b[axis]) ** 2
    return float(np.sqrt(total))


@numba.njit(parallel=True)
def pairwise_distance(x: np.ndarray) -> np.ndarray:
    distances = np.empty((len(x), len(x)))
    for row in numba.prange(len(x)):
        for column in range(len(x)):
            distances[row, column] = distance(x[row], x[column])
    return distances


def main() -> None:
    parser = argparse.ArgumentParser(description="Computes pairwise distances with numba.")
    parser.add_argument("--points", type=int, default=500, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, help="do this much work instead, as diff needs")
    args = parser.parse_args()

    x = np.random.RandomState(0).random_sample((args.points, 500))
    distances = pairwise_distance(x)  # the first call compiles
    end = time.monotonic() + args.seconds
    for _ in range(args.rounds - 1) if args.rounds else iter(lambda: time.monotonic() < end, False):
        distances = pairwise_distance(x)
    print(f"mean distance {distances.mean():.4f}")


if __name__ == "__main__":
    main()
