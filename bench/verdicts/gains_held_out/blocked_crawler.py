# truth: {"needs": "asyncio", "kind": "io", "function": "look_up", "decoy": "rehash"}
# Coroutines make a blocking call to a service, played by a shell. Nothing waits for the busy thread.
import asyncio
import hashlib
import os
import socket
import subprocess
import threading

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
near, far = socket.socketpair()
service = subprocess.Popen(
    ["sh", "-c", "while read s; do sleep $s; echo; done"], stdin=far, stdout=far
)


def rehash():
    while True:
        hashlib.pbkdf2_hmac("sha512", b"word", b"salt", 200_000)


def look_up():
    for _ in range(int(2 * SHARE)):
        near.sendall(b"0.022\n")  # cause
        near.recv(1)  # cause


async def crawl():
    for _ in range(12):
        await asyncio.sleep(0.09)
        look_up()


async def main():
    await asyncio.gather(*[crawl() for _ in range(6)])


threading.Thread(target=rehash, daemon=True).start()
asyncio.run(main())
near.close()
service.wait()
