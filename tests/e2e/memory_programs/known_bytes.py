"""Each marked line holds 20 MB or more at the peak. The program prints how much, by the mark."""

import ctypes
import itertools
import json
import mmap
import sys
import threading
import time

COUNT = 800_000
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.calloc.restype = libc.realloc.restype = ctypes.c_void_p
libc.realloc.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


def small_objects(slots):
    for index in range(COUNT):
        scratch = (str(index) + "x" * 40)[-9:].encode()  # mark: churn
        slots[index] = scratch + b"......"  # mark: small


def in_thread(kept):
    for _ in range(5000):
        kept.append(b"y" * (4000 + len(kept) % 2))  # mark: thread


def generated():
    while True:
        yield bytearray(100_000)  # mark: generator


def main():
    slots, of_thread, block = [None] * COUNT, [], ctypes.c_void_p()
    small_objects(slots)
    thread = threading.Thread(target=in_thread, args=(of_thread,))
    thread.start()
    thread.join()
    of_generator = list(itertools.islice(generated(), 200))
    for _ in range(2000):
        libc.malloc(10_000)  # mark: malloc
    libc.calloc(1000, 20_000)  # mark: calloc
    first = libc.malloc(1000)
    libc.realloc(first, 20_000_000)  # mark: realloc
    libc.posix_memalign(ctypes.byref(block), 4096, 20_000_000)  # mark: aligned
    mapping = mmap.mmap(-1, 20_000_000)  # mark: mmap
    temporary = b"z" * (20_000_000 + len(of_generator))  # mark: temporary
    del temporary
    held = dict.fromkeys(["malloc", "calloc", "realloc", "aligned", "mmap", "generator"], 20e6)
    held["small"] = COUNT * sys.getsizeof(slots[0])
    held["thread"] = sum(map(sys.getsizeof, of_thread))
    print(json.dumps(held))
    time.sleep(0.1)
    return slots, of_thread, of_generator, mapping


everything = main()
