# truth: {"needs": "asyncio"}
# Coroutines await their replies, and the loop always has one to work on.
import asyncio
import time


def summarise():
    end = time.perf_counter() + 0.03
    while time.perf_counter() < end:
        sum(range(1000))


async def session():
    for _ in range(14):
        await asyncio.sleep(0.04)
        summarise()


async def main():
    await asyncio.gather(*[session() for _ in range(8)])


asyncio.run(main())
