"""Steps a large ensemble of oscillators with a few NumPy calls per step."""

import numpy as np


def drift(phases, natural):
    mean = np.exp(1j * phases).mean()
    return natural + 2 * np.abs(mean) * np.sin(np.angle(mean) - phases)


rng = np.random.default_rng(16)
phases, natural = rng.uniform(0, 6, 7500), rng.normal(size=7500)
for _ in range(4200):
    phases += 0.01 * drift(phases, natural)
print(f"{np.cos(phases).mean():.3f}")
