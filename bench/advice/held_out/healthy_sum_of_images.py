"""Adds up whole images with the built-in sum, and picks the sharpest with max."""

import numpy as np

frames = np.random.default_rng(11).random((30, 400, 400))
total = 0.0
for _ in range(150):
    total += sum(frames)[0, 0] + max(frames, key=np.ptp)[0, 0]
print(f"{total:.4f}")
