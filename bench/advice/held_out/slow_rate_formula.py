"""Integrates a rate law that the settings give as text, and then a fixed one."""

import math
import sys
import time

REWRITE = "rewrite" in sys.argv

settings = {"rate": "vmax * s / (km + s) * exp(-0.01 * t) - 0.002 * s ** 2"}
names = {"exp": math.exp, "vmax": 2.0, "km": 0.5, "s": 1.0}

start = time.process_time()
law = compile(settings["rate"], "rate", "eval") if REWRITE else settings["rate"]
for step in range(88_000):
    names["t"] = step * 1e-3
    names["s"] += 1e-3 * eval(law, names)  # slow: recompiling
print("seconds:", time.process_time() - start, file=sys.stderr)


def predators(steps, prey=2.0, hunters=1.0):
    for _ in range(steps):
        prey += 1e-5 * prey * (1 - hunters)
        hunters += 1e-5 * hunters * (prey - 1)
    return hunters


print(f"{names['s']:.6f} {predators(9_000_000):.6f}")
