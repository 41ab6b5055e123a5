"""Converts each weather record to a dew point, and then bootstraps their mean."""

import sys
import time

import numpy as np
import pandas as pd

REWRITE = "rewrite" in sys.argv

rng = np.random.default_rng(0)
count = 61_000
records = pd.DataFrame({"temp": rng.normal(15, 5, count), "humidity": rng.uniform(30, 99, count)})

start = time.process_time()
if REWRITE:
    dew = (records["temp"] - (100 - records["humidity"]) / 5).to_numpy()
else:
    points = []
    for _, row in records.iterrows():  # slow: row-loop
        deficit = 100 - row["humidity"]  # slow: row-loop
        points.append(row["temp"] - deficit / 5)  # slow: row-loop
    dew = np.array(points)
print("seconds:", time.process_time() - start, file=sys.stderr)

means = [rng.choice(dew, 12_000).mean() for _ in range(9200)]
print(f"{dew.mean():.6f} {np.std(means):.6f}")
