# truth: {"needs": "threading", "kind": "serial", "function": "refresh_entry"}
# Four threads hold a cache's lock while they refresh an entry.
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
guard = threading.Lock()


def refresh_entry():
    time.sleep(0.04 * SHARE)  # cause


def answer():
    time.sleep(0.035)


def serve(_):
    with guard:
        refresh_entry()
    answer()


with ThreadPoolExecutor(4) as pool:
    list(pool.map(serve, range(88)))
