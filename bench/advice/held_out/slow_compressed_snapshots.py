"""Moves particles through a potential and saves snapshots of them."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import special

REWRITE = "rewrite" in sys.argv


class Simulation:
    def __init__(self, count):
        self.x, self.v = np.random.default_rng(22).normal(size=(2, count))
        self.work = np.empty(count)

    def advance(self):
        special.j1(self.x, out=self.work)
        self.work *= 0.01
        self.v -= self.work
        np.multiply(self.v, 0.01, out=self.work)
        self.x += self.work

    def save(self, path):
        if REWRITE:
            np.savez(path, x=self.x, v=self.v)
        else:
            np.savez_compressed(path, x=self.x, v=self.v)  # slow: compression


simulation = Simulation(100_000)
seconds = 0.0
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "snapshot.npz")
    for _ in range(20):
        for _ in range(36):
            simulation.advance()
        start = time.process_time()
        simulation.save(path)
        seconds += time.process_time() - start
    with np.load(path) as snapshot:
        print(f"{snapshot['x'].std():.6f}")
print("seconds:", seconds, file=sys.stderr)
