"""Sums a special function over a dask array of a few large chunks."""

import dask.array as da
import numpy as np
from scipy import special

field = da.from_array(np.random.default_rng(7).random((800, 800)), chunks=(400, 400))
totals = [
    field.map_blocks(lambda block, v=order: special.jv(v, block), dtype=float).sum()
    for order in np.linspace(0.5, 2.4, 9)
]
print(f"{sum(totals).compute(scheduler='synchronous'):.3f}")
