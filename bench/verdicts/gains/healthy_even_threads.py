# truth: {"needs": "threading"}
# Each round splits the files evenly between two threads, which hash outside the GIL.
import hashlib
import threading
import time

block = bytes(500_000)


def verify():
    end = time.perf_counter() + 0.14
    while time.perf_counter() < end:
        hashlib.sha512(block)


for _ in range(24):
    threads = [threading.Thread(target=verify) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
