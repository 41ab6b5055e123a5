"""Indexes a stack of images in a Python loop, a whole image at a time."""

import numpy as np
from scipy import special

stack = np.random.default_rng(2).random((8, 300, 300))
out = np.empty_like(stack)
for sweep in range(55):
    for i in range(len(stack)):
        special.j0(stack[i] + sweep, out=out[i])
print(f"{out.mean():.6f}")
