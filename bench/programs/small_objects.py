"""Records of small objects, of which the last 50,000 are kept. It prints its seconds."""

import time


class Particle:
    def __init__(self, number):
        self.name = f"p{number}"
        self.position = (number * 0.5, number * 0.25)
        self.neighbours = [number + 1, number + 2]


def main():
    recent = [None] * 50_000
    start = time.perf_counter()
    for number in range(500_000):
        recent[number % 50_000] = Particle(number)
    print("seconds", time.perf_counter() - start)


main()
