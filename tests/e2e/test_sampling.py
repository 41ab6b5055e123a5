"""What a sample holds: the stack, merged and named, the thread, and its state."""

import json
import pstats

import pytest

from support.collapsed import read_collapsed
from support.processes import SLOWDOWN
from support.tools import system_tool

LIBRARY = """
#include <unistd.h>
namespace physics {
__attribute__((noinline)) void relax(int (*callback)()) { while (callback()) usleep(1); }
}
extern "C" void simulate(int (*callback)()) { physics::relax(callback); usleep(1); }
"""

CALLBACK = """
    import ctypes, sys

    class Model:
        def step(self):
            print("ready")
            while True: pass

        def run(self):
            callback = ctypes.CFUNCTYPE(ctypes.c_int)(self.step)
            ctypes.CDLL(sys.argv[1]).simulate(callback)

    Model().run()
"""


@pytest.mark.parametrize(
    ("name", "shared"), [("debian", False), ("debian", True), ("3.12", True), ("3.13", True)]
)
@pytest.mark.sanitized
def test_native_frames_lie_between_the_python_frames_that_they_join(
    pysample, target, python, run, script, tmp_path, name, shared
):
    source = script(LIBRARY, "physics.cpp")
    run([system_tool("c++"), "-O1", "-shared", "-fPIC", source, "-o", "libphysics.so"])
    program = target(CALLBACK, tmp_path / "libphysics.so", python=python(name, shared))
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 0.4 * SLOWDOWN, "-o", "out.txt")

    stack = read_collapsed(tmp_path / "out.txt").commonest
    assert stack.has("<module>", "Model.run", "simulate", "physics::relax", "Model.step")
    assert [frame.line for frame in stack.python_frames] == [12, 10, 6]
    assert stack.names[0] == ("main" if shared else "<module>")
    assert stack.names[-1] == "Model.step"
    outside_ctypes = [frame.name for frame in stack.frames if "_ctypes" not in str(frame.file)]
    assert not [name for name in outside_ctypes if name.startswith(("Py", "_Py", "["))]


PHASES = """
    import json, sys
    from time import perf_counter as clock

    PERIOD, SECONDS = float(sys.argv[1]), 3
    spent = {"short": 0, "long": 0}

    def short(until):
        while clock() < until: pass

    def long(until):
        while clock() < until: pass

    start = last = clock()
    for step in range(round(SECONDS / PERIOD)):
        for phase, end in (short, 0.3), (long, 1):
            phase(start + (step + end) * PERIOD)
            now = clock()
            spent[phase.__name__] += now - last
            last = now
    print(json.dumps(spent))
"""


@pytest.mark.alone
@pytest.mark.parametrize("period", [0.002, 0.5], ids=["as the sampling", "long"])
def test_times_agree_with_the_programs_own_clock(pysample, python, script, tmp_path, period):
    result = pysample("record", "-r", 500, "-o", "out.prof", "--", python(), script(PHASES), period)
    spent = json.loads(result.stdout)
    rows = {key[2]: row for key, row in pstats.Stats(str(tmp_path / "out.prof")).stats.items()}

    samples = sum(rows[name][1] for name in spent)
    four_sigma = 4 * sum(spent.values()) * (0.3 * 0.7 / samples) ** 0.5
    for name, seconds in spent.items():
        assert rows[name][3] == pytest.approx(seconds, abs=four_sigma)


THREADS = """
    import hashlib, threading, time

    def nap(): time.sleep(1000)
    def digest():
        while True: hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)
    def count():
        print("ready")
        while True: pass

    for work in nap, digest:
        threading.Thread(target=work, name=work.__name__ + "-thread", daemon=True).start()
    time.sleep(0.2)
    count()
"""


def test_views_tell_sleeping_running_and_holding_the_gil_apart(pysample, target, tmp_path):
    program = target(THREADS)
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 1, "-r", 200, "-o", "out.prof")

    def seen(*view):
        pysample("convert", "out.prof", *view, "-o", "view.txt")
        stacks = read_collapsed(tmp_path / "view.txt")
        return {name for name in ("nap", "digest", "count") if stacks.having(name)}

    assert seen() == {"nap", "digest", "count"}
    assert seen("--cpu") == {"digest", "count"}
    assert seen("--gil") == {"count"}
    assert seen("--thread", "nap-thread") == {"nap"}


def test_threads_that_share_a_core_wait_for_it_in_turn(pysample, start, script, python, tmp_path):
    source = script("""
        import hashlib, os, threading
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        def digest():
            while True: hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)
        threads = [threading.Thread(target=digest) for _ in range(4)]
        for thread in threads: thread.start()
        print("ready", flush=True)
    """)
    program = start([python(), source])
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 2, "-o", "out.prof", "-f", "pstats", "-f", "raw")
    pysample("convert", "out.prof", "--cpu", "-o", "cpu.txt")

    runnable = read_collapsed(tmp_path / "out.txt").having("digest").samples
    running = read_collapsed(tmp_path / "cpu.txt").having("digest").samples
    assert 0 < running / runnable < 0.32


def test_a_sleeping_thread_is_never_woken(pysample, target, tmp_path):
    program = target("""
        import resource, sys
        def switches(): return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        def wait():
            before = switches()
            print("ready")
            sys.stdin.readline()
            print(switches() - before)
        wait()
    """)
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 0.5, "-r", 1000, "-o", "out.txt")
    program.send_line()
    assert int(program.read_line()) <= 1
    assert read_collapsed(tmp_path / "out.txt").having("wait").samples > 20
