"""Loops over the columns of a frame by position and takes a rolling median of each."""

import numpy as np
import pandas as pd

sensors = pd.DataFrame(np.random.default_rng(10).normal(size=(60_000, 46)))
drifts = []
for i in range(sensors.shape[1]):
    drifts.append(sensors.iloc[:, i].rolling(201).median().std())
print(f"{sum(drifts):.6f}")
