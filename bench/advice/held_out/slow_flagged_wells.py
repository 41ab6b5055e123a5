"""Corrects the readings of an assay's wells, after tabulating a calibration curve."""

import sys
import time

import numpy as np
import pandas as pd
from scipy import special

REWRITE = "rewrite" in sys.argv

grid = np.linspace(0.1, 20, 12_000)
curve = sum(special.gammainc(shape, grid).mean() for shape in np.linspace(1, 9, 740))
rng = np.random.default_rng(11)
plate = pd.DataFrame(rng.random((21_000, 2)), columns=["signal", "blank"])
plate["net"] = 0.0

start = time.process_time()
if REWRITE:
    plate["net"] = (plate["signal"] - plate["blank"]).clip(lower=0)
else:
    for well in plate.index:  # slow: row-loop
        net = plate.at[well, "signal"] - plate.at[well, "blank"]  # slow: row-loop
        if net > 0:
            plate.loc[well, "net"] = net  # slow: row-loop
print("seconds:", time.process_time() - start, file=sys.stderr)
print(f"{plate['net'].sum():.6f} {curve:.5f}")
