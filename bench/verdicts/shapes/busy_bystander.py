# truth: {"kind": "io", "function": "dump_positions", "decoy": "audit"}
# The hottest thread runs outside the GIL, and the loop that writes text never waits for it.
import hashlib
import os
import threading

import numpy as np

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
positions = np.random.default_rng(3).random((30_000, 3))


def audit():
    while True:
        hashlib.pbkdf2_hmac("sha512", b"ledger", b"pepper", 250_000)


def push():
    for _ in range(40):
        np.cos(positions * 50)


def dump_positions():
    np.savetxt("positions.txt", positions[: int(len(positions) * SHARE)])  # cause


threading.Thread(target=audit, daemon=True).start()
for _ in range(42):
    push()
    dump_positions()
