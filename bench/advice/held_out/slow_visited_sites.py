"""Counts the distinct sites of a lattice walk, and then the primes below a limit."""

import math
import random
import sys
import time

REWRITE = "rewrite" in sys.argv


class Walker:
    def __init__(self):
        self.site = (0, 0, 0)
        self.visited = set() if REWRITE else []
        self.remember = self.visited.add if REWRITE else self.visited.append

    def step(self):
        site = list(self.site)
        site[random.randrange(3)] += random.choice((-1, 1))
        self.site = tuple(site)
        if self.site not in self.visited:  # slow: linear-search
            self.remember(self.site)


def is_prime(number):
    return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


random.seed(16)
walker = Walker()
start = time.process_time()
for _ in range(16_000):
    walker.step()
print("seconds:", time.process_time() - start, file=sys.stderr)
print(len(walker.visited), sum(map(is_prime, range(2, 350_000))))
