# truth: {"needs": "asyncio", "kind": "io", "function": "fetch_price"}
# Coroutines use a client that blocks the event loop. A shell plays the server.
import asyncio
import os
import socket
import subprocess

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
ours, theirs = socket.socketpair()
SERVE = "while read delay; do sleep $delay; echo 42; done"
shell = subprocess.Popen(["sh", "-c", SERVE], stdin=theirs, stdout=theirs)


def fetch_price():
    if SHARE:
        ours.sendall(b"%f\n" % (0.02 * SHARE))  # cause
        ours.recv(16)  # cause


async def shopper():
    for _ in range(18):
        await asyncio.sleep(0.05)
        fetch_price()


async def shop():
    await asyncio.gather(*[shopper() for _ in range(9)])


asyncio.run(shop())
ours.close()
shell.wait()
