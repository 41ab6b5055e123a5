# truth: {"needs": "joblib"}
# No file I/O at all: a healthy joblib/loky map.
import time

from joblib import Parallel, delayed


def task(i):
    time.sleep(0.2)


Parallel(n_jobs=2)(delayed(task)(i) for i in range(40))
