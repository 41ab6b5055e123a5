"""Simulates many trials into a list and joins them once."""

import numpy as np

rng = np.random.default_rng(4)
pieces = []
for _ in range(800):
    intervals = rng.gamma(2.0, size=50_000)
    pieces.append(intervals[intervals > 8])
print(f"{np.concatenate(pieces).mean():.6f}")
