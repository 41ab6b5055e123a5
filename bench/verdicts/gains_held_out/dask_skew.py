# truth: {"needs": "dask", "kind": "straggler", "function": "join_hot_key"}
# In each of dask's rounds, one partition is far larger than the rest.
import os
import time

import dask

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)


def join_partition(index):
    time.sleep(0.04)
    return index


def join_hot_key():
    time.sleep(0.55 * SHARE)  # cause
    return 0


for _ in range(6):
    parts = [dask.delayed(join_partition)(index) for index in range(8)]
    total = dask.delayed(sum)([dask.delayed(join_hot_key)(), *parts])
    total.compute(scheduler="threads", num_workers=3)
