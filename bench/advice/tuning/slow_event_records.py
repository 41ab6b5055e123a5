"""Builds the hits of many collision events, and then integrates a cross section."""

import gc
import math
import sys
import time

REWRITE = "rewrite" in sys.argv


def read_events(count):
    events = []
    for number in range(count):  # slow: gc
        events.append([[number], [], [], [[], []]])  # slow: gc
    return events


def cross_section(points):
    return sum(math.exp(-i / points) * math.cos(i / points) for i in range(points)) / points


if REWRITE:
    gc.disable()
geometry = [[layer] for layer in range(100_000)]
start = time.process_time()
selected = []
for _ in range(12):
    selected += read_events(50_000)[::200]
print("seconds:", time.process_time() - start, file=sys.stderr)
print(len(selected), len(geometry), f"{cross_section(4_900_000):.6f}")
