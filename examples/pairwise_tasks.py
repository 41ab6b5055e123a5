"""The pairwise distances of pairwise_distance.py, with each step as a named task.

    pysample record -o out.prof -- python3 examples/pairwise_tasks.py --with pyitt
    pysample report out.prof
    pysample report out.prof --task pairwise_dot --bottom-up

It prints what its own clock says of each task.
"""

import argparse
import collections
import contextlib
import importlib
import time
from typing import Any, Callable, ContextManager, DefaultDict, Iterator

import numpy as np

# What each package calls a task.
ANNOTATIONS = {"pysample": "task", "pyitt": "task", "ittapi": "task", "nvtx": "annotate"}
Task = Callable[[str], ContextManager[Any]]


def pairwise_distance(x: np.ndarray, task: Task) -> np.ndarray:
    with task("pairwise_sum"):
        norms = np.sum(np.square(x), axis=1)
    with task("pairwise_dot"):
        products = np.dot(x, x.T)
    with task("pairwise_add"):
        squares = np.add(norms[:, np.newaxis], norms) - 2 * products
    with task("pairwise_sqrt"):
        distances: np.ndarray = np.sqrt(np.maximum(squares, 0))
    return distances


def main() -> None:
    parser = argparse.ArgumentParser(description="Computes pairwise distances in named tasks.")
    parser.add_argument("--with", dest="package", choices=ANNOTATIONS, default="pysample")
    parser.add_argument("--seconds", type=float, default=2, help="default: %(default)s")
    args = parser.parse_args()
    annotate = getattr(importlib.import_module(args.package), ANNOTATIONS[args.package])
    seconds: DefaultDict[str, float] = collections.defaultdict(float)

    @contextlib.contextmanager
    def timed_task(name: str) -> Iterator[None]:
        with annotate(name):
            start = time.monotonic()
            yield
            seconds[name] += time.monotonic() - start

    x = np.random.RandomState(0).random_sample((1000, 500))
    end = time.monotonic() + args.seconds
    while time.monotonic() < end:
        pairwise_distance(x, timed_task)
    for name, total in seconds.items():
        print(f"{name} {total:.3f}")


if __name__ == "__main__":
    main()
