# truth: {"needs": "queue", "kind": "slow-input", "function": "download"}
# A loop waits for two processes that fill its queue.
import multiprocessing
import time

context = multiprocessing.get_context("fork")
items = context.Queue(8)


def download():
    time.sleep(0.12)  # cause


def feed():
    for item in range(35):
        download()
        items.put(item)


def analyse(item):
    return sum(range(500_000 + item))


for _ in range(2):
    context.Process(target=feed).start()
for _ in range(70):
    analyse(items.get())
