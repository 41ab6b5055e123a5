"""Every supported CPython, against what the interpreter itself says."""

import json
import re
import signal
import time

import pytest

from support.collapsed import read_collapsed
from support.interpreters import CPYTHONS, SHARED_LIBPYTHONS
from support.profiles import read_stacks, wait_for_samples
from support.tools import system_tool

BUILDS = [(name, False) for name in ["debian", *CPYTHONS]]
BUILDS += [(name, True) for name in SHARED_LIBPYTHONS]

# Each thread blocks beneath another kind of call. The main one reports their stacks.
BLOCKED = """
    import asyncio, ctypes, json, sys, threading, time

    def block():
        arrived.release()
        time.sleep(1000)

    class Grid:
        @property
        def cells(self):
            return sorted([1, 2],
                          key=lambda cell: block())

    def methods():
        try:
            raise ValueError
        except ValueError:
            Grid().cells

    def numbers():
        yield 1
        yield block()

    def delegate():
        yield from numbers()

    def generators():
        return [number for number in delegate()]

    async def inner():
        await asyncio.sleep(0)
        block()

    async def outer():
        await inner()

    def coroutines():
        asyncio.new_event_loop().run_until_complete(outer())

    def handler():
        try:
            yield
        except KeyError:
            block()

    def relay(inner):
        yield from inner

    def thrown():
        chain = relay(relay(handler()))
        next(chain)
        chain.throw(KeyError)

    def through_c():
        compare = ctypes.CFUNCTYPE(ctypes.c_int)(block)
        ctypes.CDLL(None).bsearch(b"k", b"k", ctypes.c_size_t(1), ctypes.c_size_t(1), compare)

    def stack_of(frame):
        if frame is None:
            return []
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        return stack_of(frame.f_back) + [[name, frame.f_code.co_filename, frame.f_lineno]]

    arrived = threading.Semaphore(0)
    threads = [threading.Thread(target=work, name=work.__name__, daemon=True)
               for work in (methods, generators, coroutines, thrown, through_c)]
    for thread in threads:
        thread.start()
        arrived.acquire()
    while True:
        frames = sys._current_frames()
        stacks = {thread.name: stack_of(frames[thread.ident]) for thread in threads}
        if all(stack[-1][0::2] == ["block", 5] for stack in stacks.values()):
            break
        time.sleep(0.01)
    print(json.dumps(stacks))
    sys.stdin.readline()
"""


@pytest.mark.parametrize(("name", "shared"), BUILDS)
def test_stacks_are_the_interpreters_own(pysample, target, python, tmp_path, name, shared):
    program = target(BLOCKED, python=python(name, shared))
    expected = json.loads(program.read_line())
    pysample("record", "--pid", program.pid, "-d", 0.2, "-t", "-o", "out.txt")
    stacks = read_collapsed(tmp_path / "out.txt")

    for thread, frames in expected.items():
        # Python 3.9 itself loses the callers of a generator that passes on a throw().
        is_whole = frames[0][0].endswith("_bootstrap")
        stack = stacks.having(f"thread {thread}" if is_whole else "handler").commonest
        assert [[frame.name, frame.file, frame.line] for frame in stack.python_frames] == frames
        assert stack.has("block", "{built-in method time.sleep}")
        if is_whole:
            assert not [n for n in stack.names if n.startswith(("[", "_PyEval", "PyObject"))]
    assert stacks.having("thread through_c", "through_c", "ffi_call", "bsearch", "block")


# Two chains of short calls and two of generators. A frame's name says who alone calls it.
ALTERNATING = """
    def a3(): return 1
    def a2(): return a3()
    def a1(): return list(map(lambda _: a2(), "x"))
    def b3(x=1, y=2): return x + y
    def b2(x=1, y=2, z=3): return b3()
    def b1(): return b2()
    def c2():
        while True: yield 1
    def c1(): yield from c2()
    def d2():
        while True: yield 2
    def d1(): yield from d2()
    def main():
        c, d = c1(), d1()
        print("ready")
        while True:
            a1()
            b1()
            next(c)
            next(d)
    main()
"""
CHAINS = {17: "a1 <lambda> a2 a3", 18: "b1 b2 b3", 19: "c1 c2", 20: "d1 d2"}


def impossible(stacks):
    def is_possible(stack):
        names = [frame.name.rpartition(".")[2] for frame in stack.python_frames]
        if names[:2] != ["<module>", "main"]:
            return False
        return names[2:] == CHAINS.get(stack.python_frames[1].line, "").split()[: len(names) - 2]

    return type(stacks)(stack for stack in stacks if not is_possible(stack))


@pytest.fixture
def sample_chains(target, start, binary, pysample, tmp_path):
    """Gives the numbers of all samples, of impossible ones and of unreadable ones."""

    def sample(interpreter, *options, seconds, functions):
        program = target(ALTERNATING, python=interpreter)
        assert program.read_line() == "ready"
        profiler = start([binary, "record", "-p", program.pid, "-o", "out.prof", *options])
        time.sleep(seconds)
        wait_for_samples(pysample, tmp_path / "out.prof", [(name,) for name in functions])
        profiler.send_signal(signal.SIGINT)
        profiler.finish()
        stacks = read_stacks(pysample, tmp_path / "out.prof")
        unreadable = stacks.having("[unreadable stack]").samples
        wrong = impossible(stacks)
        print(f"of {stacks.samples} samples {unreadable} are unreadable; not possible: {wrong}")
        return stacks.samples, wrong.samples - unreadable, unreadable

    return sample


@pytest.mark.parametrize("name", ["debian", *CPYTHONS])
def test_no_stack_is_impossible(sample_chains, python, name):
    innermost = ["a3", "b3", "c2", "d2"]
    samples, wrong, unreadable = sample_chains(
        python(name), "-r", 3000, seconds=0.7, functions=innermost
    )
    assert wrong == 0
    # The end of the recording can cut short the wait for a thread that is in the middle of a call.
    assert unreadable < 0.05 * samples


@pytest.mark.parametrize("name", ["3.8", "debian", "3.14"])
def test_without_stops_few_stacks_are_impossible(sample_chains, python, name):
    options = ["-r", 2000, "--nonblocking"]
    samples, wrong, unreadable = sample_chains(
        python(name), *options, seconds=1.5, functions=["a1"]
    )
    assert wrong < 0.05 * (samples - unreadable)
    assert unreadable < 0.6 * samples


# The code of `even` and `odd` is made, run and freed in turn, so both get the same addresses.
REUSED_CODE = """
    def run(name):
        scope = {}
        source = "def %s():\\n for _ in range(20000): pass" % name
        exec(compile(source, name + ".py", "exec"), scope)
        scope.pop(name)()
    def for_even(): run("eve" + "n"[:])
    def for_odds(): run("odd" + "s"[:])
    print("ready")
    while True:
        for_even()
        for_odds()
"""


@pytest.mark.parametrize("name", ["3.6", "3.10", "debian", "3.12", "3.14", "3.14t"])
@pytest.mark.sanitized
def test_freed_code_lends_no_name(attach, python, name):
    stacks = attach(REUSED_CODE, python=python(name), seconds=0.5, options=["-r", 2000])
    for own, other in ("even", "odds"), ("odds", "even"):
        assert stacks.having(f"for_{own}", own)
        frames = [frame for stack in stacks.having(f"for_{own}") for frame in stack.frames]
        assert not [frame for frame in frames if other in (frame.name, str(frame.file)[:4])]


WAITS = """
    import gc, threading
    cycles = [[] for _ in range(300000)]
    def collect():
        while True: gc.collect()
    def count():
        while True: pass
    threading.Thread(target=count, daemon=True).start()
    print("ready")
    collect()
"""


@pytest.mark.parametrize("name", ["debian", *CPYTHONS])
def test_garbage_collection_and_gil_waits_show(attach, python, name):
    stacks = attach(WAITS, python=python(name), seconds=0.5, options=["-r", 500])
    assert stacks.having("collect", "[garbage collection]")
    # Without a GIL, it also runs for a moment while the collector waits for it to stop.
    lent = stacks.having("count", "[garbage collection]").samples
    assert lent <= (0.05 * stacks.samples if name == "3.14t" else 0)
    assert bool(stacks.having("count", "[waiting for the GIL]")) == (name != "3.14t")


@pytest.mark.parametrize("name", ["3.8", "debian", "3.14"])
def test_a_finalizer_lends_the_collection_to_no_other_thread(attach, python, name):
    source = """
        import gc, threading
        class Cycle:
            def __del__(self):
                print("ready")
                while True: pass
        def count():
            while True: pass
        def collect():
            cycle = Cycle()
            cycle.me = cycle
            del cycle
            gc.collect()
        threading.Thread(target=count, daemon=True).start()
        collect()
    """
    stacks = attach(source, python=python(name), options=["-r", 500])
    # Until the finalizer has been seen once, nothing tells.
    assert stacks.having("count", "[garbage collection]").samples < 0.1 * stacks.samples
    assert stacks.having("collect", "[garbage collection]").commonest.names[-1].endswith("__del__")


@pytest.mark.parametrize("name", [name for name in CPYTHONS if int(name[2:].strip("t")) < 13])
def test_fixed_layouts_agree_with_the_headers(run, binary, python, script, name):
    checks = run([binary.with_name("print_layout_checks"), name[2:]]).stdout
    assert len(re.findall("_Static_assert", checks)) >= 15
    query = "import sysconfig; print(sysconfig.get_path('include'))"
    include = run([python(name), "-c", query]).stdout.strip()
    options = ["-fsyntax-only", "-w", f"-I{include}", f"-I{include}/internal"]
    run([system_tool("cc"), *options, script(checks, "checks.c")])


TASKS = """
    import asyncio

    async def fetch(): await asyncio.sleep(1000)
    async def download(): await fetch()
    async def consume(queue): [item async for item in items(queue)]
    async def items(queue): yield await queue.get()
    async def brief(): await asyncio.sleep(0.01)

    async def main():
        tasks = [asyncio.create_task(download(), name="downloader"),
                 asyncio.create_task(consume(asyncio.Queue()))]
        await brief()
        print("ready")
        while True:
            await asyncio.create_task(brief())

    asyncio.run(main())
"""


@pytest.mark.parametrize("name", ["3.14", "3.14t", "3.15"])
def test_async_shows_where_tasks_wait(attach, python, name):
    stacks = attach(TASKS, python=python(name), seconds=0.5, options=["--async", "-t"])
    ticks = stacks.having("thread MainThread").samples
    download = stacks.having(
        "thread task downloader", "[suspended task]", "download", "fetch", "sleep"
    )
    assert download.samples == pytest.approx(ticks, abs=2)
    assert [frame.line for frame in download.commonest.python_frames[:2]] == [4, 3]
    assert stacks.having("thread task Task-2", "consume", "items", "Queue.get")
    assert 0.5 * ticks < stacks.having("[suspended task]", "brief").samples <= ticks


@pytest.mark.parametrize("name", ["3.14", "3.14t"])
def test_async_shows_the_tasks_of_a_loop_that_never_wakes(record, script, python, name):
    program = script("""
        import asyncio
        async def fetch():
            await asyncio.sleep(1.5)
        async def main():
            await asyncio.gather(fetch(), fetch())
        asyncio.run(main())
    """)
    stacks = record("--async", python(name), program)
    assert stacks.having("[suspended task]", "fetch").samples == pytest.approx(300, rel=0.25)


def test_async_says_when_the_python_is_too_old(pysample, target):
    program = target(TASKS)
    assert program.read_line() == "ready"
    result = pysample("record", "--pid", program.pid, "-d", 0.1, "--async")
    assert "--async needs Python 3.14" in result.stderr


@pytest.mark.parametrize("name", ["3.12", "3.13", "3.14"])
def test_subinterpreters(attach, python, name):
    source = """
        import sys, threading
        try:
            import _interpreters as interpreters
        except ImportError:
            import _xxsubinterpreters as interpreters
        INNER = "def inner():\\n print('ready', flush=True)\\n while True: pass\\ninner()"
        def host(): interpreters.run_string(interpreters.create(), INNER)
        def beside(): sys.stdin.readline()
        threading.Thread(target=host, daemon=True).start()
        beside()
    """
    stacks = attach(source, python=python(name))
    assert stacks.having("host", "<module>", "inner")
    assert stacks.having("beside")
