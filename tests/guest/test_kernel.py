"""Yama, hidepid and cgroups on a real kernel. Root sets them, and an ordinary user profiles."""

import json
import os
from pathlib import Path

import pytest

from support.collapsed import read_collapsed

WORK = """
import sys, time
def work():
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end: sorted(range(1000), key=lambda value: -value)
print("ready", flush=True)
work()
"""
CHILD = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]])"


@pytest.fixture
def yama():
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    yield lambda value: setting.write_text(str(value))
    setting.write_text("0")


@pytest.fixture
def cgroup():
    """cgroup(file=value) sets limits, and gives the words that run a command within them."""
    folder = Path("/sys/fs/cgroup/job")
    (folder.parent / "cgroup.subtree_control").write_text("+cpu +memory")
    folder.mkdir()

    def limit(**values):
        for name, value in values.items():
            (folder / name.replace("_", ".")).write_text(value)
        # The kernel lets a user join a cgroup only with a right to both it and the present one.
        for procs in folder / "cgroup.procs", folder.parent / "cgroup.procs":
            procs.chmod(0o666)
        return ["sh", "-c", f'echo $$ >{folder}/cgroup.procs && exec "$@"', "sh"]

    yield limit
    folder.rmdir()


def assert_profiles(as_ordinary_user, *arguments):
    as_ordinary_user("record", "-o", "out.txt", *arguments).finish()
    stacks = read_collapsed(as_ordinary_user.folder / "out.txt")
    assert stacks.having(
        "work", "{built-in method builtins.sorted}", "{method 'sort' of 'list' objects}"
    )


def start_unrelated(as_ordinary_user, python, prelude=""):
    program = as_ordinary_user.start([python(), "-c", prelude + WORK, 600], preexec_fn=None)
    assert program.read_line() == "ready"
    return program


def findings(as_ordinary_user):
    report = json.loads(as_ordinary_user("report", "--json", "out.prof").finish().stdout)
    return {finding["kind"]: finding["message"] for finding in report["findings"]}


def test_yama_1_allows_a_launched_program_and_its_children(as_ordinary_user, python, yama):
    yama(1)
    assert_profiles(as_ordinary_user, python(), "-c", WORK, 2)
    assert_profiles(as_ordinary_user, python(), "-c", CHILD, WORK, 2)


def test_yama_1_refuses_attaching_until_the_program_allows_it(as_ordinary_user, python, yama):
    yama(1)
    program = start_unrelated(as_ordinary_user, python)
    result = as_ordinary_user("record", "--pid", program.pid, "-d", 1).finish(check=False)
    assert result.returncode == 1 and "ptrace_scope is 1" in result.stderr
    program.end()
    allow = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)"
    program = start_unrelated(as_ordinary_user, python, allow)
    assert_profiles(as_ordinary_user, "--pid", program.pid, "-d", 2)


def test_under_yama_2_the_program_runs_and_the_reason_is_told(as_ordinary_user, python, yama):
    yama(2)
    result = as_ordinary_user("record", python(), "-c", WORK + "sys.exit(5)", 1).finish(check=False)
    assert (result.returncode, result.stdout) == (5, "ready\n")
    assert "ptrace_scope is 2" in result.stderr


def test_hidepid_hides_nothing_of_the_users_own(as_ordinary_user, run, python):
    run(["busybox", "mount", "-o", "remount,hidepid=2", "/proc"])
    try:
        assert_profiles(as_ordinary_user, python(), "-c", CHILD, WORK, 2)
        result = as_ordinary_user("record", "--pid", os.getpid(), "-d", 1).finish(check=False)
        assert result.returncode == 1 and "belongs to another user" in result.stderr
    finally:
        run(["busybox", "mount", "-o", "remount,hidepid=0", "/proc"])


def test_a_cpu_quota_is_named(cgroup, as_ordinary_user, python):
    within = cgroup(cpu_max="30000 100000")
    as_ordinary_user("record", "-o", "out.prof", *within, python(), "-c", WORK, 8).finish()
    assert "allows 0.3 CPUs" in findings(as_ordinary_user)["starved"]


def test_a_job_that_is_killed_at_its_memory_limit(cgroup, as_ordinary_user, python):
    within = cgroup(memory_max=str(150 << 20))
    grow = "import time\nheld = []\nwhile True:\n held.append(b'x' * (2 << 20)); time.sleep(0.05)"
    job = as_ordinary_user("record", "-o", "out.prof", *within, python(), "-c", grow)
    assert job.finish(check=False).returncode in (-9, 137)
    assert "150 MiB" in findings(as_ordinary_user)["memory"]
