"""Gathers the tables of many runs in one frame, and then resamples a column."""

import sys
import time

import numpy as np
import pandas as pd

REWRITE = "rewrite" in sys.argv


def gather(runs):
    study = {"results": runs[0]}
    for run in runs[1:]:
        study["results"] = pd.concat([study["results"], run])  # slow: growing-copy
    return study["results"]


rng = np.random.default_rng(14)
runs = [pd.DataFrame(rng.random((500, 6)), columns=list("xyzuvw")) for _ in range(470)]
start = time.process_time()
results = pd.concat(runs) if REWRITE else gather(runs)
print("seconds:", time.process_time() - start, file=sys.stderr)

speeds = np.array(results["u"].iloc[:30_000])
medians = [np.median(rng.permutation(speeds)[:15_000]) for _ in range(1600)]
print(len(results), f"{np.std(medians):.6f}")
