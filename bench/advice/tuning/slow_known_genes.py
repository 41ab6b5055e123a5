"""Keeps the genes that are on a panel, and then aligns two sequences."""

import random
import sys
import time

REWRITE = "rewrite" in sys.argv


def edit_distance(first, second):
    above = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        row = [i]
        for j, b in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
        above = row
    return above[-1]


random.seed(5)
panel = [f"ENSG{random.randrange(10**5):011d}" for _ in range(4000)]
measured = [f"ENSG{random.randrange(10**5):011d}" for _ in range(33_000)]

start = time.process_time()
if REWRITE:
    panel = set(panel)
kept = [gene for gene in measured if gene in panel]  # slow: linear-search
print("seconds:", time.process_time() - start, file=sys.stderr)

reads = random.choices("ACGT", k=2000), random.choices("ACGT", k=2600)
print(len(kept), edit_distance(*reads))
