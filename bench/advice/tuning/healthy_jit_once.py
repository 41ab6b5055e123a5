"""Compiles one kernel with numba and calls it for many growth rates."""

import numba
import numpy as np


@numba.njit
def orbit(rate, steps):
    x = 0.3
    for _ in range(steps):
        x = rate * x * (1 - x)
    return x


print(f"{sum(orbit(rate, 3_500_000) for rate in np.linspace(2.5, 3.4, 130)):.6f}")
