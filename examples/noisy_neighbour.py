"""Another program takes half of this one's core: `starved`. With --healthy it only sleeps."""

import os
import subprocess
import sys


def compute() -> int:
    return sum(number * number for number in range(25_000_000))


if __name__ == "__main__":
    if "--healthy" not in sys.argv:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    neighbour = ["sleep", "60"] if "--healthy" in sys.argv else ["timeout", "60", "yes"]
    with subprocess.Popen(neighbour, stdout=subprocess.DEVNULL) as other:
        compute()
        other.terminate()
