"""OpenBLAS's workers busy-wait between short matrix products: `spin`.

With --healthy there are no workers. NumPy from PyPI or conda-forge comes with OpenBLAS.
"""

import os
import sys
import time


def bookkeeping() -> int:
    return sum(number * number for number in range(200_000))


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1" if "--healthy" in sys.argv else "2"
    import numpy as np  # OpenBLAS reads the variable as it is loaded

    matrix = np.ones((150, 150))
    end = time.monotonic() + 1.5
    while time.monotonic() < end:
        matrix.dot(matrix)
        bookkeeping()


if __name__ == "__main__":
    main()
