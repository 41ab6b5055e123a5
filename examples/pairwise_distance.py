"""Distances between all pairs of points with NumPy, from |a - b|^2 = |a|^2 + |b|^2 - 2 a.b.

    pysample record -o flame.svg -- python3 examples/pairwise_distance.py

The native frames show what each line runs: `np.dot(x, x.T)` is the BLAS routine syrk.
"""

import argparse
import time

import numpy as np


def pairwise_distance(x: np.ndarray) -> np.ndarray:
    norms = np.sum(np.square(x), axis=1)
    products = np.dot(x, x.T)
    squares = np.add(norms[:, np.newaxis], norms) - 2 * products
    np.maximum(squares, 0, out=squares)  # rounding leaves some just below zero
    distances: np.ndarray = np.sqrt(squares)
    return distances


def main() -> None:
    parser = argparse.ArgumentParser(description="Computes pairwise distances with NumPy.")
    parser.add_argument("--points", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--dimensions", type=int, default=500, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, help="do this much work instead, as diff needs")
    args = parser.parse_args()

    x = np.random.RandomState(0).random_sample((args.points, args.dimensions))
    # Run for a set time, because one BLAS can be many times as fast as another.
    end = time.monotonic() + args.seconds
    distances = pairwise_distance(x)
    for _ in range(args.rounds - 1) if args.rounds else iter(lambda: time.monotonic() < end, False):
        distances = pairwise_distance(x)
    print(f"mean distance {distances.mean():.4f}")


if __name__ == "__main__":
    main()
