"""What older kernels lack, imitated by support/old_kernel.c."""

import os
import subprocess
from pathlib import Path

import pytest

from support.processes import state_of, wait_until
from support.tools import system_tool
from support.without_perf import forbid_perf

THREADS = """
    import threading, time
    def spin():
        while True: sorted(range(1000), key=lambda value: -value)
    def alternate():
        while True:
            time.sleep(0.1)
            sum(range(100_000))
    threading.Thread(target=spin, daemon=True).start()
    print("ready")
    alternate()
"""
SORTED = "{built-in method builtins.sorted}"


@pytest.fixture(scope="module")
def old_kernel(tmp_path_factory):
    library = tmp_path_factory.mktemp("kernel") / "old_kernel.so"
    source = Path(__file__).with_name("support") / "old_kernel.c"
    subprocess.run([system_tool("cc"), "-shared", "-fPIC", source, "-o", library], check=True)
    return {"LD_PRELOAD": library}


@pytest.fixture(params=["missing", "zeros"])
def no_schedstat(request, old_kernel, tmp_path):
    (tmp_path / "zeros").write_text("0 0 0\n")
    return {**old_kernel, "SCHEDSTAT": tmp_path / request.param}


def on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_any_thread_is_stopped_and_released(record, target, old_kernel):
    program = target(THREADS)
    assert program.read_line() == "ready"
    stacks = record("--pid", program.pid, "-d", 1, env=old_kernel, preexec_fn=forbid_perf)
    assert stacks.having("spin", SORTED, "spin.<locals>.<lambda>") and stacks.having("alternate")


def test_a_launched_program_can_exec_among_threads(pysample, script, python, old_kernel):
    source = script("""
        import os, sys, threading, time
        def spin():
            while True: pass
        left = int(sys.argv[1])
        if left == 0: sys.exit(7)
        for _ in range(3): threading.Thread(target=spin, daemon=True).start()
        time.sleep(0.03)
        os.execv(sys.executable, [sys.executable, __file__, str(left - 1)])
    """)
    result = pysample("record", "-r", 1000, python(), source, 10, env=old_kernel, check=False)
    assert result.returncode == 7


def test_no_thread_stays_stopped_if_waiting_fails(start, binary, target, old_kernel):
    program = target("""
        print("ready")
        for _ in range(30_000_000): pass
        print("done")
        input()
    """)
    assert program.read_line() == "ready"
    record = [binary, "record", "--pid", program.pid]
    profiler = start(record, env={**old_kernel, "NO_WAITS": 1}, preexec_fn=forbid_perf)
    assert program.read_line() == "done" and profiler.poll() is None
    wait_until(lambda: state_of(program.pid) == "S", "the program to sleep")


def test_sampling_needs_no_schedstat(record, script, python, no_schedstat):
    source = script("""
        import time
        def spin():
            end = time.monotonic() + 0.5
            while time.monotonic() < end: sorted(range(1000), key=lambda value: -value)
        def nap():
            time.sleep(0.5)
        spin(); nap(); spin()
    """)
    stacks = record("-r", 200, python(), source, env=no_schedstat, preexec_fn=on_one_core)
    assert stacks.having("spin", SORTED, "spin.<locals>.<lambda>")
    assert 0.2 < stacks.having("nap").samples / stacks.samples < 0.45


@pytest.mark.alone
def test_a_wait_for_a_cpu_is_seen_without_schedstat(pysample, report, target, python, no_schedstat):
    def share_without_cpu():
        spin = "import time\nend = time.monotonic() + 2\nwhile time.monotonic() < end: pass"
        command = ["record", "-o", "out.prof", python(), "-c", spin]
        pysample(*command, env=no_schedstat, preexec_fn=on_one_core)
        [process] = report("out.prof")["processes"]
        return process["cpu_wait_s"] / process["wall_s"]

    assert share_without_cpu() < 0.2
    target("while True: pass", preexec_fn=on_one_core)
    assert 0.35 < share_without_cpu() < 0.7
