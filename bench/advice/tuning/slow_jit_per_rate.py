"""Iterates the logistic map for several growth rates with numba."""

import sys
import time

import numba
import numpy as np

REWRITE = "rewrite" in sys.argv


@numba.njit
def orbit(rate, steps):
    x = 0.3
    for _ in range(steps):
        x = rate * x * (1 - x)
    return x


def final_state(rate):
    @numba.njit  # slow: recompiling
    def fixed_orbit(steps):
        x = 0.3
        for _ in range(steps):
            x = rate * x * (1 - x)
        return x

    return fixed_orbit(1000)  # slow: recompiling


settled = orbit(2.8, 200_000_000)
start = time.process_time()
rates = np.linspace(2.5, 3.4, 18).tolist()
states = [orbit(rate, 1000) if REWRITE else final_state(rate) for rate in rates]
print("seconds:", time.process_time() - start, file=sys.stderr)
print(f"{settled:.6f} {sum(states):.6f}")
