"""Runs one heavy simulation for each of the few rows of a table of settings."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
settings = pd.DataFrame({"shape": np.linspace(1.5, 4, 12), "scale": np.linspace(1, 2, 12)})
means = []
for _, row in settings.iterrows():
    means.append(sum(rng.gamma(row["shape"], row["scale"], 50_000).mean() for _ in range(78)))
print(f"{sum(means):.4f}")
