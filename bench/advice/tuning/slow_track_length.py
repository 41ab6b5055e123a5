"""Measures the length of an animal's track, and then counts the fixes that lie close together."""

import sys
import time

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

REWRITE = "rewrite" in sys.argv


class Track:
    def __init__(self, fixes):
        self.fixes = fixes

    def length(self):
        total, i = 0.0, 1
        while i < len(self.fixes):  # slow: row-loop
            here = self.fixes.iloc[i]  # slow: row-loop
            before = self.fixes.iloc[i - 1]  # slow: row-loop
            dx, dy = here["x"] - before["x"], here["y"] - before["y"]  # slow: row-loop
            total += (dx * dx + dy * dy) ** 0.5
            i += 1
        return total

    def length_by_columns(self):
        steps = self.fixes.diff()
        return np.hypot(steps["x"], steps["y"]).sum()


rng = np.random.default_rng(1)
track = Track(pd.DataFrame(rng.normal(size=(34_000, 2)).cumsum(axis=0), columns=["x", "y"]))
start = time.process_time()
length = track.length_by_columns() if REWRITE else track.length()
print("seconds:", time.process_time() - start, file=sys.stderr)

herd = cKDTree(rng.random((20_000, 2)))
pairs = sum(herd.count_neighbors(herd, radius) for radius in np.linspace(0.01, 0.03, 30))
print(f"{length:.4f} {pairs}")
