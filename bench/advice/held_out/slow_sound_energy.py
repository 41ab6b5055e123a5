"""Measures the hum of a recording and sums the energy of the loud samples in each channel."""

import sys
import time

import numpy as np
from scipy import ndimage

REWRITE = "rewrite" in sys.argv


class Recording:
    def __init__(self, channels):
        self.channels = channels

    def loud_energy(self, name):
        return sum(x * x for x in self.channels[name] if abs(x) > 0.5)  # slow: element-loop

    def loud_energy_by_mask(self, name):
        samples = self.channels[name]
        return np.square(samples[np.abs(samples) > 0.5]).sum()


rng = np.random.default_rng(12)
recording = Recording({name: rng.normal(size=200_000) for name in range(36)})
hum = ndimage.gaussian_filter1d(recording.channels[0], 1100).std()
measure = recording.loud_energy_by_mask if REWRITE else recording.loud_energy
start = time.process_time()
energies = [measure(name) for name in recording.channels]
print("seconds:", time.process_time() - start, file=sys.stderr)
print(f"{sum(energies):.2f} {hum:.6f}")
