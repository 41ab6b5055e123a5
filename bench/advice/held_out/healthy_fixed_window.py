"""Slides a window of fixed size over a stream and matches a template at every step."""

import numpy as np
from scipy import ndimage

rng = np.random.default_rng(12)
window, template = np.zeros(12_000), np.hanning(500)
peak = 0.0
for _ in range(220):
    window = np.append(window[3000:], rng.normal(size=3000))
    peak = max(peak, ndimage.correlate1d(window, template).max())
print(f"{peak:.4f}")
