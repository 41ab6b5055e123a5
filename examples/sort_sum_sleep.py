"""Three ways to spend time: in a built-in, in Python code, and asleep.

    pysample record -o out.prof -- python3 examples/sort_sum_sleep.py
    python3 -m pstats out.prof

Each takes a similar share of the wall clock, and only the first two use the CPU.
"""

import argparse
import random
import time
from typing import List


def sort_numbers(numbers: List[float]) -> List[float]:
    return sorted(numbers)


def sum_squares(count: int) -> int:
    total = 0
    for number in range(count):
        total += number * number
    return total


def rest(seconds: float) -> None:
    time.sleep(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description="Sorts, sums squares and sleeps.")
    parser.add_argument("--rounds", type=int, default=10, help="default: %(default)s")
    args = parser.parse_args()

    generator = random.Random(0)
    numbers = [generator.random() for _ in range(250_000)]
    for _ in range(args.rounds):
        sort_numbers(numbers)
        sum_squares(1_000_000)
        rest(0.05)


if __name__ == "__main__":
    main()
