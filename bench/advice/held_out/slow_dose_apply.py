"""Works out each patient's dose, and then runs a permutation test on the doses."""

import sys
import time

import numpy as np
import pandas as pd

REWRITE = "rewrite" in sys.argv


def dose(patient):
    area = (patient["height"] * patient["weight"] / 3600) ** 0.5  # slow: row-loop
    return area * (50 if patient["age"] > 65 else 75)  # slow: row-loop


def add_doses(table):
    if REWRITE:
        area = np.sqrt(table["height"] * table["weight"] / 3600)
        table["dose"] = area * np.where(table["age"] > 65, 50, 75)
    else:
        table["dose"] = table.apply(dose, axis=1)  # slow: row-loop


rng = np.random.default_rng(10)
values = rng.uniform([150, 50, 20], [200, 110, 90], (210_000, 3))
patients = pd.DataFrame(values, columns=["height", "weight", "age"])
start = time.process_time()
add_doses(patients)
print("seconds:", time.process_time() - start, file=sys.stderr)

doses = np.array(patients["dose"][:40_000])
gaps = []
for _ in range(1900):
    rng.shuffle(doses)
    gaps.append(doses[:20_000].mean() - doses[20_000:].mean())
print(f"{patients['dose'].mean():.6f} {np.std(gaps):.4f}")
