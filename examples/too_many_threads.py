"""A pool of eight threads for each core: `too-many-threads`. With --healthy it has one thread."""

import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor


def stretch(key: int) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", bytes(key), b"salt", 600_000)  # releases the GIL


if __name__ == "__main__":
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(1 if "--healthy" in sys.argv else 8 * cores) as pool:
        list(pool.map(stretch, range(8 * cores)))
