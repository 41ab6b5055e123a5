# truth: {"needs": "threading", "kind": "serial", "function": "deflate_record"}
# Two threads work outside the GIL, but compress while they hold the journal's lock.
import hashlib
import os
import threading
import zlib

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
record = os.urandom(900_000)
journal, journal_lock = [], threading.Lock()


def sign():
    return hashlib.pbkdf2_hmac("sha256", b"record", b"pepper", 18_000)


def deflate_record():
    return len(zlib.compress(record[: int(len(record) * SHARE)]))  # cause


def log_records():
    for _ in range(72):
        signature = sign()
        with journal_lock:
            journal.append((signature, deflate_record()))


writers = [threading.Thread(target=log_records) for _ in range(2)]
for writer in writers:
    writer.start()
for writer in writers:
    writer.join()
