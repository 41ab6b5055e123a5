"""Steps a population model and asks for a garbage collection after every generation."""

import gc
import random
import sys
import time

REWRITE = "rewrite" in sys.argv


def generation(frequency, size):
    return sum(random.random() < frequency for _ in range(size)) / size


random.seed(20)
pedigree = [{"id": number, "parents": [number // 2, number // 3]} for number in range(60_000)]
frequency, seconds = 0.5, 0.0
for _ in range(70):
    frequency = generation(frequency, 160_000)
    start = time.process_time()
    if not REWRITE:
        gc.collect()  # slow: gc
    seconds += time.process_time() - start
print("seconds:", seconds, file=sys.stderr)
print(len(pedigree), f"{frequency:.6f}")
