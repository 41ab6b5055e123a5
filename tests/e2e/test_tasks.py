"""Named tasks: pysample's own, and those of the real pyitt, ittapi and nvtx."""

import json
import math
import os
import sys

import pytest

from support.collapsed import read_collapsed
from support.tools import EXAMPLES

pytestmark = pytest.mark.usefixtures("package")

# In seconds. At 500 Hz, each end of a task is known to 3 ms. On a virtual machine, a sleep may also
# overrun by 20 ms.
MARGIN = 0.035


@pytest.fixture
def tasks_of(pysample, report, script):
    def record(source, *options, **more):
        pysample(
            "record", "-r", 500, "-o", "out.prof", *options, sys.executable, script(source), **more
        )
        return {task["name"]: task["seconds"] for task in report("out.prof")["tasks"]}

    return record


@pytest.mark.alone
@pytest.mark.parametrize("name", ["pysample", "pyitt", "ittapi", "nvtx"])
def test_times_match_the_programs_own_clock(pysample, report, name):
    program = [sys.executable, EXAMPLES / "pairwise_tasks.py", "--with", name]
    one_thread = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    options = ["-r", 500, "-o", "out.prof", *(["--nvtx"] if name == "nvtx" else [])]
    lines = pysample("record", *options, *program, env=one_thread).stdout
    truth = {name: float(seconds) for name, seconds in map(str.split, lines.splitlines())}
    seen = {task["name"]: task["seconds"] for task in report("out.prof")["tasks"]}
    assert seen.keys() == truth.keys() and len(truth) == 4
    for task, seconds in truth.items():
        assert seen[task] == pytest.approx(seconds, abs=4 * math.sqrt(seconds / 500))


@pytest.mark.alone
def test_nesting_threads_decorators_and_views(tasks_of, pysample, browse, tmp_path):
    source = """
        import threading, time, pysample

        @pysample.task("<b id=injected>é")
        def helper():
            time.sleep(0.9)

        def inner():
            time.sleep(0.3)
            raise KeyError

        threading.Thread(target=helper).start()
        with pysample.task("outer"):
            time.sleep(0.3)
            try:
                with pysample.task("inner"), pysample.task("outer"):
                    inner()
            except KeyError:
                pass
        time.sleep(0.3)
    """
    expected = {"<b id=injected>é": 0.9, "outer": 0.6, "inner": 0.3}
    assert tasks_of(source) == pytest.approx(expected, abs=MARGIN)
    assert "Named tasks" in pysample("report", "out.prof").stdout
    tree = pysample("report", "out.prof", "--task", "inner", "--bottom-up").stdout
    assert "inner" in tree and "helper" not in tree

    pysample("convert", "out.prof", "-o", "plain.txt")
    pysample("convert", "out.prof", "--by-task", "-o", "apart.txt")
    assert "[task" not in (tmp_path / "plain.txt").read_text()
    assert "[task outer];[task inner];[task outer];<module>" in (tmp_path / "apart.txt").read_text()
    assert "--task" in pysample("flame", "out.prof", "--task", "none", check=False).stderr

    pysample("convert", "out.prof", "-f", "chrometrace", "-o", "out.json")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    assert set(expected) <= {event.get("name") for event in events}
    pysample("report", "out.prof", "-o", "out.html")
    seen = browse("report.mjs", tmp_path / "out.html")
    assert "Tasks" in seen["tabs"] and (seen["problems"], seen["injected"]) == ([], 0)


def test_tasks_past_the_limits_and_in_children(tasks_of):
    source = """
        import contextlib, os, threading, time, pysample

        def brief():
            with pysample.task("brief"):
                pass

        for _ in range(5000):
            thread = threading.Thread(target=brief)
            thread.start()
            thread.join()
        with contextlib.ExitStack() as stack:
            for depth in range(40):
                stack.enter_context(pysample.task(f"level {depth}"))
            time.sleep(0.2)
        with pysample.task("x" * 1000):
            if os.fork() == 0:
                with pysample.task("child"):
                    time.sleep(0.7)
                os._exit(0)
            os.wait()
    """
    assert tasks_of(source).keys() - {"brief"} == {
        "x" * 255,
        "child",
        *(f"level {n}" for n in range(15)),
    }


@pytest.mark.alone
def test_many_coroutines_leave_no_task_open(tasks_of):
    source = """
        import asyncio, time, pysample

        async def work():
            for name in "fetch", "parse":
                with pysample.task(name):
                    await asyncio.sleep(0.2)

        async def main():
            await asyncio.gather(*(work() for _ in range(40)))

        asyncio.run(main())
        time.sleep(0.5)
    """
    assert tasks_of(source) == pytest.approx({"fetch": 0.2, "parse": 0.2}, abs=MARGIN)


@pytest.mark.alone
def test_each_interface_and_domain_ends_its_own_tasks(tasks_of):
    source = """
        import time, nvtx, pyitt, pysample

        with pysample.task("the first task loads a library"):
            overlapping = pyitt.overlapped_task("io")
        with pyitt.nested_task("submit"):
            overlapping.begin()
        time.sleep(0.2)
        overlapping.end()

        nvtx.push_range("first", domain="x")
        nvtx.push_range("second", domain="y")
        nvtx.pop_range(domain="x")
        with pysample.task("own"):
            nvtx.pop_range()
            time.sleep(0.3)
        nvtx.pop_range(domain="y")
    """
    long = {name: time for name, time in tasks_of(source, "--nvtx").items() if time > 0.1}
    assert long == pytest.approx({"io": 0.2, "second": 0.3, "own": 0.3}, abs=MARGIN)


@pytest.mark.alone
def test_a_decorated_function_stays_what_it_was(tasks_of):
    source = """
        import asyncio, pickle, time, pysample

        class Loader:
            @pickle.loads(pickle.dumps(pysample.task("load")))
            @staticmethod
            def batches():
                try:
                    time.sleep((yield))
                    yield
                except KeyError:
                    return "caught"

        @pysample.task("stream")
        async def stream():
            await asyncio.sleep(0.2)
            yield 1

        async def collect():
            return [item async for item in stream()]

        assert asyncio.run(collect()) == [1]
        batches = Loader().batches()
        next(batches), time.sleep(0.3), batches.send(0.2)
        try:
            batches.throw(KeyError())
        except StopIteration as stop:
            result = stop.value
        assert result == "caught"
    """
    assert tasks_of(source) == pytest.approx({"load": 0.2, "stream": 0.2}, abs=MARGIN)


@pytest.mark.parametrize("name", ["pyitt", "ittapi"])
def test_itt_pause_and_resume(pysample, script, tmp_path, name):
    source = f"""
        import threading, time
        from {name} import collection_control

        def wanted():
            time.sleep(0.3)

        def unwanted():
            time.sleep(0.3)

        collection_control.pause()
        threading.Thread(target=unwanted).start()
        unwanted()
        time.sleep(0.2)
        collection_control.resume()
        wanted()
    """
    pysample("record", "-o", "out.txt", sys.executable, script(source))
    stacks = read_collapsed(tmp_path / "out.txt")
    assert stacks.having("wanted").samples > 10 and not stacks.having("unwanted")


def test_a_users_own_collector_stays(pysample, python):
    names = ["INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH"]
    show = f"import os; print([os.getenv(name) for name in {names}])"
    command = ["-o", "out.prof", "--", python(), "-c", show]
    own = {**os.environ, "INTEL_LIBITTNOTIFY64": "mine.so"}
    printed = pysample("record", "--nvtx", *command, env=own).stdout
    assert printed.startswith("['mine.so', ") and "libpysample_tasks.so" in printed
    assert pysample("record", "--no-tasks", *command).stdout == "[None, None]\n"


def test_nvtx_keeps_no_names_unless_its_ranges_are_asked_for(pysample, report, script):
    program = script("""
        import sys, time, nvtx

        def annotate(numbers):
            for number in numbers:
                with nvtx.annotate(f"step {number}"):
                    pass

        annotate(range(100))
        before = sys.getallocatedblocks()
        annotate(range(100, 20_000))
        print(sys.getallocatedblocks() - before)
        with nvtx.annotate("last"):
            end = time.monotonic() + 0.5
            while time.monotonic() < end:
                annotate(range(100))
    """)
    assert int(pysample("record", "-o", "out.prof", sys.executable, program).stdout) < 1000
    assert report("out.prof")["tasks"] == []
    assert "--nvtx" in pysample("report", "out.prof").stdout

    pysample("record", "--nvtx", "-o", "out.prof", sys.executable, program)
    assert report("out.prof")["tasks"][0]["name"] == "last"
    assert "--nvtx" not in pysample("report", "out.prof").stdout
    assert (
        "needs a command" in pysample("record", "--nvtx", "--pid", os.getpid(), check=False).stderr
    )


def test_own_tasks_show_after_attaching_and_need_no_recording(target, pysample, report):
    source = """
        import pysample
        with pysample.task("waiting"):
            print("ready")
            input()
    """
    program = target(source)
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 0.2, "-o", "out.prof")
    assert [task["name"] for task in report("out.prof")["tasks"]] == ["waiting"]
    assert program.finish("\n").stderr == ""
