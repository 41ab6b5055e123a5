"""Finds the bright end of each night's fluxes, after taking the noise's spectrum."""

import sys
import time

import numpy as np

REWRITE = "rewrite" in sys.argv

rng = np.random.default_rng(3)
power = np.zeros(4097)
for _ in range(3920):
    power += np.abs(np.fft.rfft(rng.normal(size=8192)))
nights = rng.lognormal(size=(10, 150_000))

start = time.process_time()
limits = []
for fluxes in nights:
    if REWRITE:
        limits.append(np.sort(fluxes)[-100])
    else:
        ranked = sorted(fluxes)  # slow: element-loop
        limits.append(ranked[-100])
print("seconds:", time.process_time() - start, file=sys.stderr)
print(f"{np.mean(limits):.6f} {power.mean():.3f}")
