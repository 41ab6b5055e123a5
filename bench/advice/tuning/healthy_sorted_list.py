"""Takes bootstrap medians of a plain list with sorted."""

import random

random.seed(3)
values = [random.gauss(0, 1) for _ in range(20_000)]
medians = [sorted(random.choices(values, k=len(values)))[10_000] for _ in range(250)]
print(f"{max(medians) - min(medians):.6f}")
