"""Children that live for no more than a few ticks."""

import re
import textwrap

import pytest

from support.collapsed import read_collapsed
from support.tools import system_tool
from support.without_perf import without_perf

FORKS = """
import os, sys, time
def spin(seconds, clock=time.monotonic):
    end = clock() + seconds
    while clock() < end: pass
def wait(): os.wait()
def in_a_child(task):
    if os.fork() == 0:
        task()
        os._exit(0)
    wait()
"""


def cpu_seconds_told(text):
    """The CPU time of the sampled processes, and that which a report names besides."""

    def seconds(pattern):
        found = re.search(pattern + r" ([\d.]+) (m?)s", " ".join(text.split()))
        return float(found[1]) / (1000 if found[2] else 1) if found else 0

    return seconds(", user") + seconds(", system"), seconds("child processes used")


@pytest.mark.sanitized
def test_the_tick_that_finds_a_child_samples_it(record, script, python):
    # Ticks are at least 0.25 s apart at this rate, so a child has only one.
    program = script(
        FORKS + "def nap(): time.sleep(0.2)\nfor _ in range(20): in_a_child(nap)",
    )
    stacks = record("-r", 2, python(), program)
    assert 0 < stacks.having("nap").samples <= stacks.samples / 2


# Ends the child just after its second tick has found it alive, and holds that tick up until the
# child is replaced.
END_DURING_A_TICK = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
ssize_t pread(int file, void* target, size_t size, off_t offset) {
  static __thread double first;
  const ssize_t count = ((typeof(&pread))dlsym(RTLD_NEXT, "pread"))(file, target, size, offset);
  char link[64], path[256] = "", wanted[64];
  sprintf(link, "/proc/self/fd/%d", file);
  sprintf(wanted, "/%d/schedstat", CHILD);
  if (readlink(link, path, 255) < 0 || !strstr(path, wanted)) return count;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const double now = time.tv_sec + time.tv_nsec / 1e9;
  if (!first) first = now;
  if (now > first + 0.05 && kill(CHILD, SIGKILL) == 0) usleep(50000);
  return count;
}
"""


def test_a_child_and_the_one_that_replaces_it_share_no_tick(run, binary, script, target, tmp_path):
    # The parent polls, since only a thread that has run is asked for its children.
    program = target(
        FORKS
        + textwrap.dedent("""
            def wait():
                while os.waitpid(-1, os.WNOHANG)[0] == 0: time.sleep(0.001)
            def nap(seconds): print(os.getpid(), flush=True); time.sleep(seconds)
            in_a_child(lambda: nap(5))
            in_a_child(lambda: nap(0.6))
        """)
    )
    child, source = program.read_line(), script(END_DURING_A_TICK, "end.c")
    run([system_tool("cc"), "-shared", "-fPIC", f"-DCHILD={child}", source, "-o", "end.so"])
    record = [binary, "record", "-r", 5, "-p", program.pid, "-o", "out.txt"]
    run(["env", f"LD_PRELOAD={tmp_path}/end.so", *record], timeout=30)
    stacks = read_collapsed(tmp_path / "out.txt")
    assert 0 < stacks.having("nap").samples <= stacks.samples / 2


def test_a_child_that_exits_as_it_is_stopped_counts_no_longer(
    run, binary, script, python, tmp_path
):
    # Freeing this memory takes long, so many of the children are asked to stop while they exit.
    child = "def child(): held = b'x' * (20 << 20); os._exit(0)\n"
    program = script(FORKS + child + "for _ in range(150): in_a_child(child)")
    run([*without_perf(), binary, "record", "-o", "out.txt", python(), program])
    stacks = read_collapsed(tmp_path / "out.txt")
    assert 0 < stacks.having("child").samples <= stacks.samples / 2


@pytest.mark.alone
def test_children_of_25_ms_get_their_time(pysample, report, script, python):
    program = script(
        FORKS
        + textwrap.dedent("""
            def work(start):
                spin(0.025)
                return time.monotonic() - start
            def child(): print(work(time.monotonic()), flush=True)
            for _ in range(150): in_a_child(child)
        """)
    )
    lives = pysample("record", "-o", "out.prof", python(), program).stdout.split()
    [work] = [row for row in report("out.prof")["functions"] if row["function"] == "work"]
    assert work["total_s"] == pytest.approx(sum(map(float, lives)), rel=0.15)


@pytest.mark.parametrize(("count", "most_besides"), [(300, 1), (1, 0.5)], ids=["missed", "sampled"])
@pytest.mark.sanitized
def test_the_cpu_time_of_children_counts_once(pysample, script, python, count, most_besides):
    program = script(
        FORKS
        + f"for _ in range({count}): in_a_child(lambda: spin(1 / {count}, time.process_time))\n"
        + "print(sum(os.times()[:4]))"
    )
    used = float(pysample("record", "-r", 20, "-o", "out.prof", python(), program).stdout)
    sampled, besides = cpu_seconds_told(pysample("report", "out.prof").stdout)
    assert sampled + besides == pytest.approx(used, abs=0.1)
    assert besides < most_besides * used


def test_a_child_from_before_attaching_counts_from_then(pysample, binary, start, target):
    program = target(
        FORKS
        + "def child(): spin(1, time.process_time); print('ready'); sys.stdin.readline()\n"
        + "in_a_child(child); time.sleep(0.3)"
    )
    assert program.read_line() == "ready"
    options = ["--pid", program.pid, "--ready-fd", 1, "-o", "out.prof"]
    recording = start([binary, "record", *options])
    recording.read_line()
    program.send_line("")
    recording.finish()
    assert sum(cpu_seconds_told(pysample("report", "out.prof").stdout)) < 0.5


@pytest.mark.alone
def test_a_loop_of_short_programs_is_not_asleep(pysample, report, script, python):
    command = [system_tool("timeout"), "0.05", system_tool("sha256sum"), "/dev/zero"]
    program = script(
        f"import subprocess\nfor _ in range(40): subprocess.run({list(map(str, command))})"
    )
    pysample("record", "-o", "out.prof", python(), program)
    result = report("out.prof")
    [job] = result["jobs"]
    assert job["native_s"] > 3 * job["sleep_s"]
    assert result["functions"][0]["function"] == "[program sha256sum]"


def test_a_child_of_vfork_adds_no_memory(pysample, report, run, script, python):
    source = """
        #include <sys/wait.h>
        #include <unistd.h>
        void linger(void) {
          if (vfork() == 0) { usleep(300000); _exit(0); }
          wait(0);
        }
    """
    run([system_tool("cc"), "-shared", "-fPIC", script(source, "a.c"), "-o", "liblinger.so"])
    program = script(
        "import ctypes; held = b'x' * (200 << 20); ctypes.CDLL('./liblinger.so').linger()"
    )
    pysample("record", "-o", "out.prof", python(), program)
    [memory] = report("out.prof")["memory"]
    assert 200 << 20 < memory["peak_rss_bytes"] < 300 << 20
