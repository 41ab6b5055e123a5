"""Writes simulated reads to a scratch file, reads them back and simulates their coverage."""

import gzip
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

REWRITE = "rewrite" in sys.argv

rng = np.random.default_rng(21)
bases = np.frombuffer(b"ACGT", dtype=np.uint8)
contigs = [rng.choice(bases, 100_000).tobytes() for _ in range(12)]
opener = open if REWRITE else gzip.open

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "contigs")
    start = time.process_time()
    with opener(path, "wb") as file:  # slow: compression
        for number, contig in enumerate(contigs):
            file.write(b">%d\n%s\n" % (number, contig))  # slow: compression
    print("seconds:", time.process_time() - start, file=sys.stderr)
    with opener(path, "rb") as file:
        guanines = file.read().count(b"G")

depths = [rng.negative_binomial(5, 0.2, 10_000).max() for _ in range(980)]
print(guanines, f"{np.mean(depths):.4f}")
