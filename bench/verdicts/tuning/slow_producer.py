# truth: {"needs": "numpy", "kind": "slow-input", "function": "decode"}
# A loop waits for the thread that fills its queue.
import queue
import threading
import zlib

import numpy as np

batches = queue.Queue(4)
noise = np.random.bytes(1_500_000)


def decode():
    return zlib.compress(noise, 9)  # cause


def produce():
    for _ in range(80):
        batches.put(decode())


def train(batch):
    return np.sort(np.frombuffer(batch, "u1")[:300_000].astype(float))


threading.Thread(target=produce).start()
for _ in range(80):
    train(batches.get())
