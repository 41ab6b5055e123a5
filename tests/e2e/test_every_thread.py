"""Every thread is sampled, whatever their number, their order, or the limit on descriptors."""

import os
import time

import pytest

from support.profiles import wait_for_samples
from support.tools import system_tool

# Gives each thread or process a function of its own name, by which the profile shows it.
NAMED = """
    import os, sys, threading, time

    def named(name, function):
        scope = {"function": function}
        exec(f"def {name}(): function()", scope)
        return scope[name]

    def start_thread(function):
        thread = threading.Thread(target=function)
        thread.start()
        return thread

    def work(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            for _ in range(10_000): pass
"""

# Nothing but the busy thread runs once that has started, so no later event can reveal it.
BUSY_AFTER_IDLE = f"""{NAMED}
    def work_until(event):
        while not event.is_set(): work(0.01)

    for number in range(int(sys.argv[1])):
        work(0.02)
        over = threading.Event()
        threads = [start_thread(over.wait) for _ in range(200)]
        threads.append(start_thread(named(f"busy_{{number}}", lambda: work_until(over))))
        input()
        over.set()
        for thread in threads: thread.join()
"""


def test_the_one_busy_thread_among_many_new_ones_is_sampled(
    start, binary, pysample, python, script, tmp_path
):
    """PYSAMPLE_RUNS=100 makes a soak test of it.

    On crowded cores the kernel can keep pysample waiting for a third of a second, so each busy
    thread stays until it has been sampled.
    """
    program, rounds = script(BUSY_AFTER_IDLE), 2
    for attempt in range(int(os.environ.get("PYSAMPLE_RUNS", 4))):
        profile = tmp_path / f"{attempt}.prof"
        job = start([binary, "record", "-o", profile, python(), program, rounds])
        for number in range(rounds):
            wait_for_samples(pysample, profile, [(f"busy_{number}", "work")])
            job.send_line()
        job.finish()


MANY_THREADS = f"""{NAMED}
    never = threading.Event()
    for number in range(400):
        start_thread(named(f"idle_{{number}}", never.wait))

    def busy():
        print("ready", flush=True)
        while True: work(1)

    start_thread(busy)
    input()
    os._exit(0)
"""


def with_descriptors(limit):
    """The words that set both the soft and the hard limit, so that pysample cannot raise it."""
    return [system_tool("prlimit"), f"--nofile={limit}:{limit}"]


@pytest.mark.parametrize("limit", [1024, 64])
@pytest.mark.sanitized
def test_400_threads_are_sampled_with_few_descriptors(
    start, binary, python, script, pysample, report, tmp_path, limit
):
    record = [binary, "record", "-o", "out.prof", python(), script(MANY_THREADS)]
    started = time.monotonic()
    job = start([*with_descriptors(limit), *record])
    assert job.read_line() == "ready"
    # While they start, the threads really do wait for the GIL.
    afterwards = ["--from", f"{time.monotonic() - started + 0.1:.3f}"]
    paths = [("busy", "work"), *[(f"idle_{number}",) for number in range(400)]]
    wait_for_samples(pysample, tmp_path / "out.prof", paths, *afterwards)
    assert "warning" not in job.finish("\n").stderr
    findings = report("out.prof", *afterwards)["findings"]
    assert "gil" not in [finding["kind"] for finding in findings]


MANY_CHILDREN = f"""{NAMED}
    reader, writer = os.pipe()
    for number in range(60):
        if os.fork() == 0:
            os.close(writer)
            named(f"child_{{number}}", lambda: os.read(reader, 1))()
            os._exit(0)
    input()
    os.close(writer)
    for _ in range(60): os.wait()
"""


def test_60_processes_are_sampled_with_few_descriptors(
    start, binary, python, script, pysample, tmp_path
):
    record = [binary, "record", "-o", "out.prof", python(), script(MANY_CHILDREN)]
    job = start([*with_descriptors(128), *record])
    paths = [(f"child_{number}",) for number in range(60)]
    wait_for_samples(pysample, tmp_path / "out.prof", paths)
    assert "warning" not in job.finish("\n").stderr
