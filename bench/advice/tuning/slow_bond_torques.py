"""Sums the torques on many bonds, and then takes the autocorrelation of a signal."""

import sys
import time

import numpy as np
from scipy import ndimage

REWRITE = "rewrite" in sys.argv


def torque(arm, force):
    direction = arm / np.linalg.norm(arm)  # slow: small-calls
    return np.cross(direction, force)  # slow: small-calls


rng = np.random.default_rng(6)
arms, forces = rng.normal(size=(2, 58_000, 3))

start = time.process_time()
if REWRITE:
    total = np.cross(arms / np.linalg.norm(arms, axis=1, keepdims=True), forces).sum(axis=0)
else:
    total = np.zeros(3)
    for arm, force in zip(arms, forces, strict=True):  # slow: small-calls
        total += torque(arm, force)  # slow: small-calls
print("seconds:", time.process_time() - start, file=sys.stderr)

peak = 0.0
for _ in range(60):
    signal = rng.normal(size=8000)
    peak += ndimage.correlate1d(signal, signal[:2000]).max()
print(f"{np.linalg.norm(total):.5f} {peak:.2f}")
