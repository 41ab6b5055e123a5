# truth: {"needs": "threading", "kind": "straggler", "function": "verify_archives"}
# Each round splits the files between two threads by type, and one type takes far longer.
import hashlib
import os
import threading
import time

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
block = bytes(500_000)


def verify_notes():
    end = time.perf_counter() + 0.04
    while time.perf_counter() < end:
        hashlib.sha512(block)


def verify_archives():
    end = time.perf_counter() + 0.14 * SHARE
    while time.perf_counter() < end:  # cause
        hashlib.sha512(block)  # cause


for _ in range(25):
    threads = [threading.Thread(target=part) for part in (verify_notes, verify_archives)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
