"""Looks for more motifs in each protein than the cache of the re module holds."""

import random
import re
import sys
import time

REWRITE = "rewrite" in sys.argv

random.seed(18)
ACIDS = "ACDEFGHIKLMNPQRSTVWY"
motifs = ["{}[{}{}].{{1,3}}[^{}]{}".format(*random.choices(ACIDS, k=5)) for _ in range(700)]
proteins = ["".join(random.choices(ACIDS, k=80)) for _ in range(91)]


def count_motifs(protein):
    return sum(1 for motif in motifs if re.search(motif, protein))  # slow: recompiling


def fold(steps):
    energy = 0.0
    for _ in range(steps):
        trial = energy + random.gauss(0, 1)
        if abs(trial) < abs(energy) + random.expovariate(1):
            energy = trial
    return energy


start = time.process_time()
if REWRITE:
    compiled = [re.compile(motif) for motif in motifs]
    found = sum(1 for protein in proteins for motif in compiled if motif.search(protein))
else:
    found = sum(count_motifs(protein) for protein in proteins)
print("seconds:", time.process_time() - start, file=sys.stderr)
print(found, f"{fold(1_800_000):.6f}")
