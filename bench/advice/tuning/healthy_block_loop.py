"""Indexes a stack of images in a Python loop, a whole image at a time."""

import numpy as np

stack = np.random.default_rng(2).random((20, 300, 300))
out = np.empty_like(stack)
for sweep in range(34):
    for i in range(len(stack)):
        np.sin(stack[i] + sweep, out=out[i])
print(f"{out.mean():.6f}")
