"""`dump`: suspended asyncio tasks and parked greenlets."""

import json
import sys

import pytest

from support.processes import state_of, wait_until

SERVER = """
    import asyncio, gc, sys, types

    async def fetch(url): await asyncio.sleep(1000)
    async def download(): await fetch("a.html")
    async def items(queue): yield await queue.get()
    async def consume(queue):
        async for item in items(queue): pass
    async def worker(lock): await lock.acquire()
    async def finished(): return unfinished
    class Subclass(asyncio.Task): pass

    def numbers(): yield from range(3)
    @types.coroutine
    def plain_yield():
        future = asyncio.get_running_loop().create_future()
        future._asyncio_future_blocking = True
        for number in numbers(): yield future

    async def loop_over_generator(): await plain_yield()
    unfinished = fetch("never")

    async def main():
        lock = asyncio.Lock()
        await lock.acquire()
        tasks = [asyncio.create_task(worker(lock)) for _ in range(20)]
        gc.freeze()
        tasks += [asyncio.create_task(download(), name="down\\x1b[2Jloader"),
                  Subclass(consume(asyncio.Queue()), name="consumer"),
                  asyncio.create_task(loop_over_generator(), name="generator"),
                  asyncio.create_task(finished(), name="finished")]
        await asyncio.sleep(0)
        print("ready")
        sys.stdin.readline()

    asyncio.run(main())
"""


@pytest.fixture
def suspended(pysample):
    """suspended(pid, *options) gives the entries of `dump --json`, each with its `functions`."""

    def read(pid, *options):
        [group] = json.loads(pysample("dump", "--json", "--pid", pid, *options).stdout)["groups"]
        return [
            {**entry, "functions": [frame["function"] for frame in entry["frames"]]}
            for entry in group["suspended"]
        ]

    return read


def wait_until_blocked(program):
    assert program.read_line() == "ready"
    wait_until(lambda: state_of(program.pid) == "S", "the program to block")


@pytest.mark.parametrize("name", ["debian", "3.12", "3.13", "3.14", "3.14t", "3.15"])
@pytest.mark.sanitized
def test_tasks_show_their_chains_of_awaits(suspended, target, python, name):
    program = target(SERVER, python=python(name))
    wait_until_blocked(program)
    entries = suspended(program.pid, "--locals")
    by_name = {entry["names"][0]: entry for entry in entries}
    assert {name: entry["functions"] for name, entry in by_name.items()} == {
        "Task-2": ["Lock.acquire", "worker"],
        "down\x1b[2Jloader": ["sleep", "fetch", "download"],
        "consumer": ["Queue.get", "items", "consume"],
        "generator": ["plain_yield", "loop_over_generator"],
    }
    assert (entries[0]["kind"], entries[0]["count"]) == ("task", 20)
    assert entries[0]["names"] == [f"Task-{number}" for number in range(2, 22)]
    fetch = by_name["down\x1b[2Jloader"]["frames"][1]
    assert (fetch["line"], fetch["locals"]) == (3, {"url": "'a.html'"})


def test_the_text_prints_alike_tasks_once(pysample, target):
    program = target(SERVER)
    wait_until_blocked(program)
    result = pysample("dump", "--pid", program.pid)
    assert '  20 tasks "Task-2", "Task-3", "Task-4", ...: suspended\n' in result.stdout
    assert '  Task "consumer": suspended\n' in result.stdout
    assert result.stdout.count(" worker (") == 1
    assert "\x1b" not in result.stdout and result.stderr == ""


@pytest.mark.parametrize("name", ["debian", "3.12", "3.13"])
def test_tasks_of_the_python_class(suspended, target, python, name):
    source = """
        import asyncio, sys
        async def stuck(): await asyncio.Event().wait()
        async def main():
            task = asyncio.tasks._PyTask(stuck(), name="nested")
            await asyncio.sleep(0)
            print("ready")
            sys.stdin.readline()
        asyncio.run(main())
    """
    program = target(source, python=python(name))
    wait_until_blocked(program)
    [entry] = suspended(program.pid)
    assert (entry["names"], entry["functions"]) == (["nested"], ["Event.wait", "stuck"])


@pytest.mark.parametrize("name", ["debian", "3.14"])
def test_a_busy_program_shows_no_false_stack(suspended, target, python, name):
    source = """
        import asyncio
        async def inner_a(): await asyncio.sleep(0)
        async def inner_b(): await asyncio.sleep(0)
        async def outer_a(): await inner_a()
        async def outer_b(): await inner_b()
        async def busy():
            while True:
                await outer_a()
                await asyncio.create_task(outer_b())
                await outer_b()
        async def stuck(): await asyncio.Event().wait()
        async def main():
            tasks = [asyncio.create_task(job()) for job in [busy, stuck] * 30]
            await asyncio.sleep(0)
            print("ready")
            await asyncio.gather(*tasks)
        asyncio.run(main())
    """
    program = target(source, python=python(name))
    assert program.read_line() == "ready"
    possible = [
        ["main"],
        ["busy"],
        ["outer_b"],
        ["Event.wait", "stuck"],
        ["__sleep0", "sleep", "inner_a", "outer_a", "busy"],
        ["__sleep0", "sleep", "inner_b", "outer_b", "busy"],
        ["__sleep0", "sleep", "inner_b", "outer_b"],
    ]
    for _ in range(3):
        entries = suspended(program.pid)
        assert [entry for entry in entries if entry["functions"] not in possible] == []
        assert [entry["count"] for entry in entries if "stuck" in entry["functions"]] == [30]


def test_an_old_python_says_that_its_tasks_are_missing(pysample, target, python):
    program = target(SERVER, python=python("3.10"))
    wait_until_blocked(program)
    assert "from Python 3.11" in pysample("dump", "--pid", program.pid).stderr


def test_greenlets_of_gevent(pysample, suspended, target):
    source = """
        import gevent, gevent.event, greenlet
        def wait_for(event, reason): event.wait()
        def handle(event): list(map(wait_for, [event], ["reply"]))
        def announce(): print("ready")
        event = gevent.event.Event()
        not_begun, ended = greenlet.greenlet(handle), gevent.spawn(int)
        handlers = [gevent.spawn(handle, event) for _ in range(5)]
        gevent.spawn(announce)
        gevent.sleep(1000)
    """
    program = target(source, python=sys.executable)
    wait_until_blocked(program)
    handlers, main = suspended(program.pid, "--locals")
    assert (handlers["kind"], handlers["names"]) == ("greenlet", ["Greenlet"] * 5)
    assert handlers["functions"] == ["wait_for", "handle"]
    assert handlers["frames"][0]["locals"]["reason"] == "'reply'"
    assert (main["names"], main["functions"]) == (["main"], ["sleep", "<module>"])
    assert '  5 greenlets "Greenlet": parked\n' in pysample("dump", "--pid", program.pid).stdout
