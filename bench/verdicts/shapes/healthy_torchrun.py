# truth: {"launch": {"torchrun": 2, "outside": true}, "needs": "torch"}
# The launcher is recorded too. It only waits for its two busy workers.
import time


def train():
    end = time.perf_counter() + 4.5
    while time.perf_counter() < end:
        sum(range(1000))


train()
