"""Collects the spike times of many trials, and then smooths their histogram."""

import sys
import time

import numpy as np
from scipy import ndimage

REWRITE = "rewrite" in sys.argv

rng = np.random.default_rng(4)
trials = rng.random((1500, 200))

start = time.process_time()
if REWRITE:
    pieces = []
    for number, trial in enumerate(trials):
        pieces.append(trial + number)
    spikes = np.concatenate(pieces)
else:
    spikes = np.array([])
    for number, trial in enumerate(trials):
        spikes = np.append(spikes, trial + number)  # slow: growing-copy
print("seconds:", time.process_time() - start, file=sys.stderr)

rate = np.histogram(spikes, 50_000)[0].astype(float)
peaks = [ndimage.gaussian_filter1d(rate, width).max() for width in np.linspace(20, 80, 97)]
print(len(spikes), f"{sum(peaks):.5f}")
