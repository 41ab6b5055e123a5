"""Relaxes the temperature of a plate, and then smooths a map of it at several scales."""

import sys
import time

import numpy as np
from scipy import ndimage

REWRITE = "rewrite" in sys.argv


def relax(old):
    new = old.copy()
    for i in range(1, old.shape[0] - 1):  # slow: element-loop
        for j in range(1, old.shape[1] - 1):  # slow: element-loop
            vertical = old[i - 1, j] + old[i + 1, j]  # slow: element-loop
            horizontal = old[i, j - 1] + old[i, j + 1]  # slow: element-loop
            new[i, j] = 0.25 * (vertical + horizontal)  # slow: element-loop
    return new


def relax_by_slices(old):
    new = old.copy()
    new[1:-1, 1:-1] = 0.25 * (old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:])
    return new


def main():
    plate = np.random.default_rng(2).random((300, 300))
    step = relax_by_slices if REWRITE else relax
    start = time.process_time()
    for _ in range(18):
        plate = step(plate)
    print("seconds:", time.process_time() - start, file=sys.stderr)
    spreads = [ndimage.gaussian_filter(plate, s).std() for s in np.linspace(5, 20, 110)]
    print(f"{plate.mean():.8f} {sum(spreads):.6f}")


main()
