# truth: {"needs": "polars"}
# The main thread waits while polars's own threads sort.
import numpy as np
import polars

table = polars.DataFrame(np.random.rand(800_000, 4), schema=list("abcd"))
for _ in range(40):
    table.sort("a", "b")
