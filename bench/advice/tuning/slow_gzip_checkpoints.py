"""Smooths a field and writes a checkpoint of it to HDF5 after every step."""

import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from scipy import ndimage

REWRITE = "rewrite" in sys.argv


def checkpoint(path, field):
    with h5py.File(path, "w") as file:  # slow: compression
        file.create_dataset("field", data=field, compression=FILTER)  # slow: compression


FILTER = None if REWRITE else "gzip"
rng = np.random.default_rng(9)
field = rng.random((500, 500))
seconds = 0.0
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "checkpoint.h5")
    for _ in range(20):
        field = ndimage.median_filter(field, 3) + 0.1 * rng.random(field.shape)
        start = time.process_time()
        checkpoint(path, field)
        seconds += time.process_time() - start
    with h5py.File(path) as file:
        print(f"{file['field'][:].mean():.8f}")
print("seconds:", seconds, file=sys.stderr)
