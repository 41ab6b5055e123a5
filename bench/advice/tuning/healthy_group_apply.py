"""Applies a costly smoother to each of a few large groups of a frame."""

import numpy as np
import pandas as pd
from scipy import ndimage


def roughness(values):
    return ndimage.gaussian_filter1d(values.to_numpy(), 780).std()


rng = np.random.default_rng(1)
data = pd.DataFrame({"site": rng.integers(8, size=400_000), "level": rng.random(400_000)})
print(f"{data.groupby('site')['level'].apply(roughness).sum():.6f}")
