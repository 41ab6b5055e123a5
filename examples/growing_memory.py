"""A history that keeps every step, 400 MB in all: `memory`. With --healthy it keeps the last."""

import sys
import time
from typing import List


def simulate(keep_all: bool) -> None:
    history: List[bytes] = []
    for step in range(100):
        history.append(bytes([step]) * 4_000_000)
        if not keep_all:
            del history[:-1]
        time.sleep(0.015)


if __name__ == "__main__":
    simulate("--healthy" not in sys.argv)
