"""Filters an image for a long time, and saves a small compressed summary at the end."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage

image = np.random.default_rng(18).random((300, 300))
profiles = [ndimage.percentile_filter(image, p, 7).mean(axis=0) for p in np.linspace(5, 95, 20)]
with tempfile.TemporaryDirectory() as folder:
    np.savez_compressed(Path(folder, "profiles.npz"), profiles=profiles)
print(f"{np.mean(profiles):.6f}")
