"""Applies a long integration to each of a frame's ten rows."""

import math

import pandas as pd


def final_angle(row):
    angle, speed, damping = float(row["angle"]), 0.0, float(row["damping"])
    for _ in range(1_500_000):
        speed -= 1e-5 * (math.sin(angle) + damping * speed)
        angle += 1e-5 * speed
    return angle


cases = pd.DataFrame({"angle": [0.2 * k for k in range(1, 11)], "damping": 0.1})
print(f"{cases.apply(final_angle, axis=1).sum():.6f}")
