# truth: {"needs": "dask"}
# Equal partitions keep all of dask's threads at work.
import time

import dask


def join_partition(index):
    time.sleep(0.06)
    return index


for _ in range(6):
    total = dask.delayed(sum)([dask.delayed(join_partition)(index) for index in range(27)])
    total.compute(scheduler="threads", num_workers=3)
