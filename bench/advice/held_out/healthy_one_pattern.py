"""Scans long sequences with one regular expression, given as text on every call."""

import random
import re

random.seed(17)
genome = "".join(random.choices("ACGT", k=200_000))
frames = 0
for offset in range(770):
    frames += len(re.findall(r"ATG(?:[ACGT]{3}){10,}?(?:TAA|TAG|TGA)", genome[offset:]))
print(frames)
