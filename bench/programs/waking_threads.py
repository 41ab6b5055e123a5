"""Sixteen threads that each wake a few hundred times a second, and do very little."""

import time
from concurrent.futures import ThreadPoolExecutor


def poll(_):
    while True:
        time.sleep(0.003)
        sum(range(200))


print("ready", flush=True)
list(ThreadPoolExecutor(16).map(poll, range(16)))
