# truth: {"needs": "threading", "kind": "gil", "function": "parse_page"}
# Three threads overlap their pauses, but parse in Python.
import os
import time
from concurrent.futures import ThreadPoolExecutor

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)


def pause():
    time.sleep(0.02)


def parse_page():
    end = time.thread_time() + 0.035 * SHARE
    while time.thread_time() < end:  # cause
        sum(range(3000))  # cause


def visit(_):
    pause()
    parse_page()


with ThreadPoolExecutor(3) as pool:
    list(pool.map(visit, range(96)))
