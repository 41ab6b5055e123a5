# truth: {"needs": "threading"}
# Two threads compress at once, and take the lock only to note the result.
import os
import threading
import zlib

record = os.urandom(900_000)
journal, journal_lock = [], threading.Lock()


def log_records():
    for _ in range(144):
        length = len(zlib.compress(record))
        with journal_lock:
            journal.append(length)


writers = [threading.Thread(target=log_records) for _ in range(2)]
for writer in writers:
    writer.start()
for writer in writers:
    writer.join()
