"""Records of small objects, of which the last 50,000 are kept. It prints its seconds."""

import time


class Particle:
    def __init__(self, number):
        self.name = f"p{number}"
        self.position = (number * 0.5, number * 0.25)
        self.neighbours = [number + 1, number + 2]


def make_step():
    recent = [None] * 50_000

    def step():
        for number in range(50_000):
            recent[number] = Particle(number)

    return step


if __name__ == "__main__":
    step, start = make_step(), time.perf_counter()
    for _ in range(10):
        step()
    print("seconds", time.perf_counter() - start)
