# truth: {"needs": "queue"}
# The slow stage of a pipeline has three threads, and so keeps pace with the others.
import queue
import threading
import time

TILES = 165
fetched, projected = queue.Queue(5), queue.Queue(5)


def fetch():
    for tile in range(TILES):
        time.sleep(0.02)
        fetched.put(tile)


def project():
    while True:
        tile = fetched.get()
        time.sleep(0.06)
        projected.put(tile)


def stitch():
    for _ in range(TILES):
        projected.get()
        time.sleep(0.021)


for stage in [fetch] + [project] * 3:
    threading.Thread(target=stage, daemon=True).start()
stitch()
