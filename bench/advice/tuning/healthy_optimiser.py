"""Fits a gamma distribution to many points with SciPy's optimiser."""

import numpy as np
from scipy import optimize, special

rng = np.random.default_rng(6)
points = rng.gamma(3.0, 2.0, 12_000)


def cost(parameters, target):
    shape, scale = np.exp(parameters)
    return np.mean((special.gammainc(shape, points / scale) - target) ** 2)


fits = []
for shape in np.linspace(2, 4, 8):
    target = special.gammainc(shape, points / 2)
    fits.append(optimize.minimize(cost, [0.5, 0.5], args=(target,), method="Nelder-Mead").x[0])
print(f"{sum(fits):.3f}")
