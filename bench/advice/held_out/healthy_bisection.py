"""Finds the bin of each of many energies in a long sorted list by bisection."""

import bisect
import random

random.seed(15)
edges = sorted(random.expovariate(1) for _ in range(50_000))
counts = [0] * (len(edges) + 1)
for _ in range(2_000_000):
    counts[bisect.bisect(edges, random.expovariate(1))] += 1
print(max(counts))
