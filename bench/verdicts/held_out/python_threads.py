# truth: {"needs": "threading", "kind": "gil", "function": "count"}
# A pool of threads runs Python code.
from concurrent.futures import ThreadPoolExecutor


def count(limit):
    total = 0
    for number in range(limit):  # cause
        total += number  # cause


with ThreadPoolExecutor(3) as pool:
    list(pool.map(count, [4_000_000] * 18))
