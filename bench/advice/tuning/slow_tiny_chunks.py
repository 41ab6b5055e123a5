"""Averages a field's anomaly with dask, and then filters a tile of it."""

import sys
import time

import dask.array as da
import numpy as np
from scipy import ndimage

REWRITE = "rewrite" in sys.argv

field = np.random.default_rng(7).random((1200, 800))
da.ones(4).sum().compute(scheduler="synchronous")

start = time.process_time()
chunks = (600, 800) if REWRITE else (16, 16)
blocks = da.from_array(field, chunks=chunks, name=False)  # slow: small-calls
variance = ((blocks - 0.5) ** 2).mean().compute(scheduler="synchronous")  # slow: small-calls
print("seconds:", time.process_time() - start, file=sys.stderr)

tile = field[:200, :300]
for _ in range(18):
    tile = ndimage.median_filter(tile, 7) + 0.1 * field[:200, :300]
print(f"{variance:.8f} {tile.mean():.6f}")
