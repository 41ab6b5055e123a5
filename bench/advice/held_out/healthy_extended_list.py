"""Grows a list and a byte array in place, both held in attributes."""

import random


class Log:
    def __init__(self):
        self.energies = []
        self.flags = bytearray()

    def add(self, energy):
        self.energies += [energy]
        self.flags += b"+" if energy > 0 else b"-"


random.seed(13)
positive = 0
for _ in range(130):
    log = Log()
    for _ in range(20_000):
        log.add(random.gauss(0, 1))
    positive += log.flags.count(b"+")
print(positive)
