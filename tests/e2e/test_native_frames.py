"""Running threads get whole native stacks and true times, with perf events and without."""

import json

import pytest

from support.collapsed import read_collapsed
from support.perf import WITH_AND_WITHOUT_PERF, needs_perf
from support.without_perf import without_perf

GAP = "[native stack cut]"

# Each defines `step`. The calls of the last two are far shorter than a kernel tick.
LIBRARIES = {
    "zlib": """
        import random, zlib
        data = random.randbytes(1 << 20)
        def step(): zlib.compress(data)
    """,
    "ctypes": """
        import ctypes
        libc, room = ctypes.CDLL("libc.so.6"), ctypes.create_string_buffer(1 << 16)
        def step(): libc.memfrob(room, len(room))
    """,
    "sqlite": """
        import sqlite3
        base = sqlite3.connect(":memory:")
        base.execute("create table numbers(value)")
        base.executemany("insert into numbers values(?)", zip(range(1000)))
        def step():
            base.execute("select sum(value) from numbers").fetchall()
            base.execute("update numbers set value = value + 1")
    """,
}
BIND = """
        import os
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
"""
REPEAT = """
        import time
        def measured():
            end = time.monotonic() + {seconds}
            while time.monotonic() < end: step()
        measured()
"""


@pytest.fixture
def record_with(run, binary, python, script, tmp_path):
    """record_with(wrapper, source, *options) gives the stacks and what the program has printed."""

    def record_program(wrapper, source, *options):
        result = run(
            [*wrapper, binary, "record", *options, "-o", "s.txt", python(), script(source)]
        )
        return read_collapsed(tmp_path / "s.txt"), result.stdout

    return record_program


@pytest.mark.alone
@WITH_AND_WITHOUT_PERF
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_busy_thread_has_whole_stacks(record_with, wrapper, library):
    # Without perf events, a sample can lose its stop when the kernel moves the thread to another
    # core. That is up to 6% of sqlite's, so it is bound as the manual advises. A few percent
    # remain, and it takes many samples to tell them from the limit.
    seconds, binding = (8, BIND) if wrapper and library == "sqlite" else (4 if wrapper else 2, "")
    source = LIBRARIES[library] + binding + REPEAT.format(seconds=seconds)
    stacks = record_with(wrapper, source)[0].having("measured")
    assert stacks.having(GAP).samples < 0.05 * stacks.samples
    in_library = [stack for stack in stacks if stack.frames[-1] != stack.python_frames[-1]]
    assert type(stacks)(in_library).samples > 0.9 * stacks.samples


@WITH_AND_WITHOUT_PERF
def test_system_time_has_native_frames(record_with, wrapper):
    source = "        import os\n        def step(): os.urandom(1 << 21)" + REPEAT.format(seconds=2)
    assert record_with(wrapper, source)[0].having("{built-in method posix.urandom}", "getrandom")


# Every kernel's tick is a multiple of this period, or meets it in at most three phases.
IN_STEP = """
    import json
    from time import monotonic as clock
    spent = {"early": 0, "middle": 0, "late": 0}

    def early(until):
        while clock() < until: pass
    def middle(until):
        while clock() < until: pass
    def late(until):
        while clock() < until: pass

    start = last = clock()
    for step in range(3000):
        for phase, end in (early, 0.2), (middle, 0.5), (late, 1):
            phase(start + (step + end) / 1000)
            now = clock()
            spent[phase.__name__] += now - last
            last = now
    print(json.dumps(spent))
"""

# The thread is back asleep before most kernel ticks, and a later moment favours `late`.
BURSTS = """
    import json, time
    spent = {"early": 0, "late": 0, "rest": 0}

    def spin(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end: pass
    def early(): spin(0.002)
    def late(): spin(0.002)
    def rest(): time.sleep(0.003)

    for _ in range(600):
        for phase in early, late, rest:
            start = time.monotonic()
            phase()
            spent[phase.__name__] += time.monotonic() - start
    print(json.dumps(spent))
"""

# A snapshot never meets the thread in the kernel.
SHORT_CALLS = """
    import json, os, time
    spent = {"in_kernel": 0, "in_python": 0}

    def in_kernel(): os.urandom(1 << 15)
    def in_python():
        for _ in range(5000): pass

    end = time.monotonic() + 3
    while time.monotonic() < end:
        for phase in in_kernel, in_python:
            start = time.monotonic()
            phase()
            spent[phase.__name__] += time.monotonic() - start
    print(json.dumps(spent))
"""


@pytest.mark.alone
@WITH_AND_WITHOUT_PERF
@pytest.mark.parametrize("source", [IN_STEP, BURSTS, SHORT_CALLS], ids=["step", "bursts", "calls"])
def test_waiting_for_native_frames_moves_no_time(record_with, wrapper, source):
    stacks, printed = record_with(wrapper, source, "-r", 200)
    spent = json.loads(printed)
    samples = sum(stacks.having(name).samples for name in spent)
    for name, seconds in spent.items():
        share = seconds / sum(spent.values())
        # Four for the choice of the moments, and two that swaps may add.
        deviations = 6 * (share * (1 - share) / samples) ** 0.5
        assert stacks.having(name).samples / samples == pytest.approx(share, abs=deviations)


CALLBACK = """
    import time
    def key(value):
        for _ in range(2000): pass
        return value
    time.sleep(0.05)
    end = time.monotonic() + 1
    while time.monotonic() < end: sorted(range(100), key=key)
"""


def test_a_sample_between_two_stops_has_the_native_frames_of_its_callers(record_with):
    stacks = record_with(without_perf(), CALLBACK, "-r", 2000)[0].having("key")
    sorting = stacks.having("{built-in method builtins.sorted}", "key")
    assert sorting.samples > 0.95 * stacks.samples


TWO_THREADS = """
    import hashlib, threading
    def digest(): hashlib.pbkdf2_hmac("md5", b"", b"", 1_500_000)
    threads = [threading.Thread(target=digest) for _ in range(2)]
    for thread in threads: thread.start()
"""


def test_threads_that_run_at_once_show_a_gap_without_perf_events(record_with):
    stacks = record_with(without_perf(), TWO_THREADS)[0]
    assert stacks.having("digest", "{built-in method _hashlib.pbkdf2_hmac}", GAP)


@needs_perf
def test_threads_that_run_at_once_have_whole_stacks_with_perf_events(record_with):
    stacks = record_with([], TWO_THREADS)[0].having("digest")
    assert stacks.having("PKCS5_PBKDF2_HMAC").samples > 0.8 * stacks.samples
