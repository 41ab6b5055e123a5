"""Reads one element of a parameter array for each large computation."""

import numpy as np
from scipy import special

orders = np.linspace(0.5, 6, 180)
radii = np.linspace(0.1, 30, 10_000)
results = np.zeros(len(orders))
for i in range(len(orders)):
    results[i] = special.jv(orders[i], radii).sum()
print(f"{results.sum():.4f}")
