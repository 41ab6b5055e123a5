# truth: {"needs": "queue", "kind": "slow-input", "function": "recognise"}
# The second of four threads in a line is the slowest, and the third is next. Steps are short.
import os
import queue
import threading
import time

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
PAGES = 140
scans, texts, checked = queue.Queue(3), queue.Queue(3), queue.Queue(3)


def scan():
    time.sleep(0.006)


def recognise():
    time.sleep(0.024 * SHARE)  # cause


def proofread():
    time.sleep(0.014)


def file_away():
    time.sleep(0.005)


def stage(work, source, sink):
    for page in range(PAGES):
        if source:
            source.get()
        work()
        sink.put(page)


for links in (scan, None, scans), (recognise, scans, texts), (proofread, texts, checked):
    threading.Thread(target=stage, args=links).start()
for _ in range(PAGES):
    checked.get()
    file_away()
