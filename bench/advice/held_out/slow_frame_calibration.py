"""Calibrates and adds up the exposures of a detector, and then simulates its noise."""

import sys
import time

import numpy as np

REWRITE = "rewrite" in sys.argv


class Detector:
    def __init__(self):
        self.counts = np.zeros(400_000)

    def expose(self, image):
        dark = image * 0.02  # slow: page-faults
        flat = image - dark  # slow: page-faults
        gain = flat * 1.1  # slow: page-faults
        self.counts += gain - dark  # slow: page-faults


class BufferedDetector(Detector):
    def __init__(self):
        super().__init__()
        self.dark, self.work = np.empty((2, len(self.counts)))

    def expose(self, image):
        np.multiply(image, 0.02, out=self.dark)
        np.subtract(image, self.dark, out=self.work)
        self.work *= 1.1
        self.work -= self.dark
        self.counts += self.work


rng = np.random.default_rng(19)
detector = BufferedDetector() if REWRITE else Detector()
image = rng.random(len(detector.counts))
start = time.process_time()
for _ in range(120):
    detector.expose(image)
print("seconds:", time.process_time() - start, file=sys.stderr)

photons = sum(rng.poisson(4.0, 10_000).max() for _ in range(1900))
print(f"{detector.counts.mean():.6f}", photons)
