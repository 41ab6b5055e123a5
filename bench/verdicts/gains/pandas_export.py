# truth: {"needs": "pandas", "kind": "io", "function": "write_tables", "decoy": "warm_cache"}
# A loop writes CSV files. A child process is busy all the while, and nothing waits for it.
import multiprocessing
import os

import numpy as np
import pandas as pd

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)


def warm_cache():
    while True:
        sum(range(100_000))


def summarise(sales):
    return sales.groupby("shop").median()


def write_tables(sales):
    for part in range(int(2 * SHARE)):
        sales.head(6000).to_csv(f"sales{part}.csv")  # cause


multiprocessing.get_context("fork").Process(target=warm_cache, daemon=True).start()
random = np.random.default_rng(1)
sales = pd.DataFrame(random.random((200_000, 5))).assign(shop=random.integers(50, size=200_000))
for _ in range(30):
    summarise(sales)
    write_tables(sales)
