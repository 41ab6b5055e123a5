# truth: {"needs": "subprocess", "kind": "slow-input", "function": "pack"}
# A loop starts gzip for each image, and does nothing until it ends.
import os
import subprocess
import time

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
image = os.urandom(1_400_000)


def crop():
    end = time.perf_counter() + 0.02
    while time.perf_counter() < end:
        sum(range(1000))


def pack():
    if SHARE:
        part = image[: int(len(image) * SHARE)]
        subprocess.run(["gzip"], input=part, stdout=subprocess.PIPE, check=True)  # cause


for _ in range(54):
    crop()
    pack()
