"""Steps a wave equation on large arrays that are allocated once."""

import numpy as np

now = np.sin(np.linspace(0, 20, 200_000))
before, work = now.copy(), np.zeros_like(now)
for _ in range(14_000):
    np.add(now[2:], now[:-2], out=work[1:-1])
    np.subtract(work, before, out=before)
    now, before = before, now
print(f"{now.std():.6f}")
