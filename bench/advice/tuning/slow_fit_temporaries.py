"""Scans a model's slope for the least squared residual, and then simulates the noise."""

import sys
import time

import numpy as np

REWRITE = "rewrite" in sys.argv

rng = np.random.default_rng(8)
x = rng.random(150_000)
y = 2 * x + 1
model, residual = np.empty_like(x), np.empty_like(x)


def misfit(slope):
    return np.sum((y - slope * x - 1) * (y - slope * x - 1))  # slow: page-faults


def misfit_in_place(slope):
    np.multiply(x, slope, out=model)
    np.subtract(y, model, out=residual)
    np.subtract(residual, 1, out=residual)
    return np.einsum("i,i", residual, residual)


start = time.process_time()
errors = [(misfit_in_place if REWRITE else misfit)(s) for s in np.linspace(1, 3, 450)]
print("seconds:", time.process_time() - start, file=sys.stderr)

spread = 0.0
for _ in range(500):
    spread += rng.standard_normal(out=model).max()
print(f"{sum(errors):.2f} {spread:.4f}")
