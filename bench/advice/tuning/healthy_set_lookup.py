"""Counts the k-mers of many reads that are in a reference set."""

import random

random.seed(5)
genome = "".join(random.choices("ACGT", k=30_000))
known = {genome[i : i + 9] for i in range(len(genome) - 8)}
read = "".join(random.choices("ACGT", k=20_000))
found = 0
for _ in range(340):
    found += sum(1 for i in range(len(read) - 8) if read[i : i + 9] in known)
print(found)
