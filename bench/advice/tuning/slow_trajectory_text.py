"""Integrates a pendulum and keeps its trajectory as the text of one file."""

import math
import sys
import time

REWRITE = "rewrite" in sys.argv


class Trajectory:
    def __init__(self):
        self.text = ""
        self.lines = []

    def add(self, line):
        self.text += line  # slow: growing-copy

    def add_to_list(self, line):
        self.lines.append(line)


def swing(steps):
    angle, speed = 2.0, 0.0
    for _ in range(steps):
        speed -= 1e-4 * math.sin(angle)
        angle += 1e-4 * speed
    return angle


angle = swing(12_000_000)
trajectory = Trajectory()
add = trajectory.add_to_list if REWRITE else trajectory.add
start = time.process_time()
for frame in range(11_000):
    add(f"{frame:8d} {angle * math.cos(frame):20.12f} {angle * math.sin(frame):20.12f}\n")
text = "".join(trajectory.lines) if REWRITE else trajectory.text
print("seconds:", time.process_time() - start, file=sys.stderr)
print(len(text), text[-20:].strip())
