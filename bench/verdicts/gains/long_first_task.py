# truth: {"needs": "threading", "kind": "straggler", "function": "render_poster"}
# A pool's first task outlasts all the others. Once it is short, its thread takes a share of them.
import os
import time
from concurrent.futures import ThreadPoolExecutor

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)


def render_poster():
    time.sleep(3.6 * SHARE)  # cause


def render_thumbnail():
    time.sleep(0.05)


with ThreadPoolExecutor(3) as pool:
    for future in [pool.submit(task) for task in [render_poster] + [render_thumbnail] * 66]:
        future.result()
