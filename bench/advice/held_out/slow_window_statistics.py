"""Takes the mean and spread of short windows of a series, and then its Hankel transform."""

import sys
import time

import numpy as np
from scipy import special

REWRITE = "rewrite" in sys.argv

rng = np.random.default_rng(17)
series = rng.normal(size=93_000)
width = 8

start = time.process_time()
if REWRITE:
    windows = np.lib.stride_tricks.sliding_window_view(series, width)
    scores = windows.mean(axis=1) / windows.std(axis=1)
else:
    scores = []
    for first in range(len(series) - width + 1):  # slow: small-calls
        window = series[first : first + width]  # slow: small-calls
        scores.append(np.mean(window) / np.std(window))  # slow: small-calls
print("seconds:", time.process_time() - start, file=sys.stderr)

radii = np.sort(rng.uniform(0, 1000, 15_000))
power = [(series[:15_000] * special.j0(f * radii)).sum() ** 2 for f in np.linspace(1, 9, 1600)]
print(f"{np.mean(scores):.6f} {max(power):.2f}")
