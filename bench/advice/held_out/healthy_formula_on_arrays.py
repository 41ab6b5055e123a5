"""Evaluates a formula given as text, each time on a large array."""

import numpy as np
from scipy import special

formula = "j0(k * x) * j1(x / k)"
names = {"j0": special.j0, "j1": special.j1, "x": np.linspace(0, 900, 15_000)}
total = 0.0
for k in np.linspace(1, 5, 900):
    total += eval(formula, {**names, "k": k}).mean()
print(f"{total:.4f}")
