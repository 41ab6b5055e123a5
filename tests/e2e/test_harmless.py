"""The program's system calls, and its life when pysample is killed, fails or has company."""

import ctypes
import json
import os
import platform
import random
import resource
import signal
import time
from pathlib import Path

import pytest

from support.collapsed import read_collapsed
from support.perf import WITH_AND_WITHOUT_PERF
from support.processes import SLOWDOWN, state_of, wait_until
from support.tools import system_tool
from support.without_perf import without_perf

SPIN = """
    import os, sys, threading
    def spin():
        while True: pass
    threading.Thread(target=spin, daemon=True).start()
    print("ready", flush=True)
    for line in sys.stdin:
        print(os.getpid(), flush=True)
    sys.exit(7)
"""

# Through ctypes, since Python itself would hide an EINTR by trying again.
WAITS = """
    import ctypes, errno, json, select, signal, socket, struct, sys, time
    libc = ctypes.CDLL(None, use_errno=True)
    room, poller = ctypes.create_string_buffer(128), select.epoll()
    near, far = socket.socketpair()
    near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 1000))
    wait = {
        "epoll_wait": lambda: libc.epoll_wait(poller.fileno(), room, 1, 1),
        "sigtimedwait": lambda: libc.sigtimedwait(room, None, struct.pack("ll", 0, 10**6)),
        "recv": lambda: libc.recv(near.fileno(), room, 1, 0),
    }[sys.argv[1]]
    interrupted, lengths, end = 0, [], time.monotonic() + float(sys.argv[2])
    while time.monotonic() < end:
        sum(range(len(lengths) % 50 * 400))
        start = time.monotonic()
        interrupted += wait() < 0 and ctypes.get_errno() == errno.EINTR
        lengths.append(time.monotonic() - start)
    print(json.dumps({"waits": len(lengths), "interrupted": interrupted,
                      "ms": [sorted(lengths)[len(lengths) * p // 100] * 1e3 for p in (50, 99)]}))
"""


@WITH_AND_WITHOUT_PERF
@pytest.mark.parametrize("call", ["epoll_wait", "sigtimedwait", "recv"])
def test_short_waits_are_never_interrupted(run, binary, script, python, call, wrapper):
    command = [*wrapper, binary, "record", "-r", 5000, python(), script(WAITS), call, 1.5]
    result = json.loads(run(command).stdout)
    print(call, result)
    assert result["waits"] > 0 and result["interrupted"] == 0


def test_a_long_timeout_is_not_restarted(record, script, python):
    # Were each sample to start the wait anew, it would never end.
    program = script("import select\ndef wait(): select.epoll().poll(0.5)\nwait()")
    call = "epoll_pwait" if platform.machine() == "aarch64" else "epoll_wait"
    assert record("-r", 1000, python(), program).having("wait", call)


WRITES_AMID_SIGNALS = """
    import os, socket, subprocess, sys
    pair = os.pipe() if sys.argv[1] == "pipe" else [end.detach() for end in socket.socketpair()]
    reader, writer = pair
    data = os.urandom(1 << 20)
    pest = f"while kill -WINCH {os.getpid()}; do sleep 0.002; done"
    subprocess.Popen(pest, shell=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def write_at(line):
        return eval("\\n" * line + "os.write(writer, data)")

    with subprocess.Popen("cksum", stdin=reader):
        counts = {write_at(line) for line in range(200)}
        os.close(writer)
    subprocess.run("cksum", input=data * 200)
    print(counts == {len(data)})
"""


@WITH_AND_WITHOUT_PERF
@pytest.mark.parametrize("channel", ["pipe", "socket"])
def test_an_ignored_signal_cuts_no_write_short(
    run, binary, script, python, tmp_path, channel, wrapper
):
    # The kernel discards an ignored signal, unless the thread is traced: then it is delivered.
    program = script(WRITES_AMID_SIGNALS)
    result = run(
        [*wrapper, binary, "record", "-r", 5000, "-o", "out.txt", python(), program, channel]
    )
    arrived, sent, whole = result.stdout.splitlines()
    assert arrived == sent and whole == "True"
    assert read_collapsed(tmp_path / "out.txt").having("write_at", "{built-in method posix.write}")


def threads_of(pid):
    return [int(path.name) for path in Path(f"/proc/{pid}/task").iterdir()]


def assert_runs_free(program):
    program.send_line()
    pid = int(program.read_line())
    wait_until(
        lambda: all(state_of(tid) in "RS" for tid in threads_of(pid)), "no stopped thread", 10
    )
    return pid


def test_kills_at_random_instants(start, binary, target, pysample, tmp_path):
    """PYSAMPLE_KILLS=1000 makes a soak test of it."""
    dice = random.Random(4)
    program = target(SPIN)
    assert program.read_line() == "ready"
    for kill in range(int(os.environ.get("PYSAMPLE_KILLS", 24))):
        path = tmp_path / f"{kill}.prof"
        record = [*without_perf() * (kill % 4 < 3), binary, "record", "-r", 20000, "-o", path]
        launched = kill % 2 == 1
        profiler = start([*record, *program.args] if launched else [*record, "-p", program.pid])
        assert not launched or profiler.read_line() == "ready"
        has_data = kill % 25 < 2
        if has_data:
            wait_until(path.exists, "the file")
        time.sleep(has_data * SLOWDOWN + dice.uniform(0, 0.06))
        profiler.kill()
        profiler.wait()
        assert_runs_free(profiler if launched else program)
        profiler.close()
        if has_data:
            assert "unfinished" in pysample("convert", path, "-o", "out.txt").stderr
            assert read_collapsed(tmp_path / "out.txt").having("spin")


def test_a_stopped_program_is_sampled_and_stays_stopped(target, record):
    program = target(SPIN)
    assert program.read_line() == "ready"
    program.send_signal(signal.SIGSTOP)
    wait_until(lambda: {state_of(tid) for tid in threads_of(program.pid)} == {"T"}, "the stop")
    assert record("-p", program.pid, "-d", 0.2).having("spin")
    assert {state_of(tid) for tid in threads_of(program.pid)} == {"T"}


def test_stops_from_outside_are_neither_lost_nor_kept(start, binary, target):
    program = target(SPIN)
    assert program.read_line() == "ready"
    start([*without_perf(), binary, "record", "-r", 20000, "-p", program.pid])
    for _ in range(30):
        program.send_signal(signal.SIGSTOP)
        wait_until(lambda: {state_of(tid) for tid in threads_of(program.pid)} == {"T"}, "the stop")
        program.send_signal(signal.SIGCONT)
        assert_runs_free(program)


@pytest.mark.parametrize("holder", ["gdb", "gdb running", "pysample"])
def test_a_held_program_gets_python_stacks_and_a_notice(
    start, binary, target, pysample, tmp_path, holder
):
    program = target(SPIN)
    assert program.read_line() == "ready"
    if holder == "pysample":
        start([binary, "record", "-p", program.pid, "-o", "first.prof"])
        wait_until(
            lambda: [p for p in tmp_path.glob("first.prof") if p.stat().st_size > 400], "samples"
        )
    else:
        resume = ["-ex", "continue &"] * (holder == "gdb running")
        options = ["-nx", "-q", "--readnever", "-iex", "set debuginfod enabled off", *resume]
        debugger = start([system_tool("gdb"), *options, "-p", program.pid, "-ex", r"echo \nheld\n"])
        wait_until(lambda: debugger.read_line() == "held", "gdb")
    result = pysample("record", "-p", program.pid, "-d", 0.3, "-o", "out.txt")
    assert result.stderr.count("a debugger or another profiler holds") == 1
    assert read_collapsed(tmp_path / "out.txt").having("spin")


def test_exec_among_busy_threads_never_hangs(pysample, script, python):
    program = script("""
        import hashlib, os, sys, threading, time
        for _ in range(6):
            threading.Thread(target=hashlib.pbkdf2_hmac, args=["sha1", b"", b"", 10**9]).start()
        time.sleep(0.03)
        left = int(sys.argv[1]) - 1
        if not left: os._exit(7)
        command = [*sys.orig_argv[:2], str(left)]
        again = threading.Thread(target=os.execv, args=[sys.executable, command])
        again.start() if left % 2 else again.run()
        time.sleep(1000)
    """)
    assert pysample("record", "-r", 10000, python(), program, 12, check=False).returncode == 7


def test_with_a_duration_the_program_runs_on(start, binary, script, python, pysample, tmp_path):
    wrapper = start([binary, "record", "-d", 0.3, "-o", "out.prof", python(), script(SPIN)])
    assert wrapper.read_line() == "ready"
    assert "wrote out.prof" in wrapper.stderr.readline()
    assert_runs_free(wrapper)
    assert wrapper.finish(check=False).returncode == 7
    assert "warning" not in pysample("flame", "out.prof").stderr


def test_a_full_disk_gives_one_warning(run, binary, script, python, tmp_path):
    (tmp_path / "disk").mkdir()
    program = script("""
        import os, sys, time
        while not os.path.exists("disk/out.prof"): pass
        os.system("cat /dev/zero > disk/filler 2> /dev/null")
        end = time.monotonic() + 1.5
        while time.monotonic() < end: pass
        sys.exit(7)
    """)
    record = f"{binary} record -r 5000 -o disk/out.prof {python()} {program}"
    steps = f"mount -t tmpfs -o size=64k none disk && {record}"
    result = run(["unshare", "--map-root-user", "--mount", "sh", "-c", steps], check=False)
    assert result.returncode == 7
    assert result.stderr.count("warning") == 1 and "No space left" in result.stderr


def test_a_size_limit_gives_one_warning(start, binary, script, python, pysample):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    command = [binary, "record", "-r", 2000, "-o", "out.prof", python(), script(SPIN)]
    wrapper = start(command, preexec_fn=limit)
    assert "File too large" in wrapper.stderr.readline()
    result = wrapper.finish(check=False)
    assert result.returncode == 7 and "warning" not in result.stderr
    pysample("flame", "out.prof")


def test_a_removed_folder_loses_nothing(pysample, script, python, tmp_path):
    program = script("""
        import os, shutil, time
        while not os.listdir("profiles"): pass
        shutil.rmtree("profiles")
        def afterwards(): time.sleep(0.2)
        afterwards()
    """)
    result = pysample("record", "-o", "profiles/", python(), program)
    [saved] = tmp_path.glob("*.prof")
    assert result.stderr.count("warning") == 1 and saved.name in result.stderr
    assert b"afterwards" in saved.read_bytes()


@pytest.mark.parametrize("thread", [1, 2, 3, 4], ids=["job", "recorder", "background", "capture"])
def test_a_crash_of_the_sampler_spares_the_job(start, binary, script, python, tmp_path, thread):
    wrapper = start([binary, "record", "-r", 5000, "-o", "out.prof", python(), script(SPIN)])
    assert wrapper.read_line() == "ready"
    wait_until((tmp_path / "out.prof").exists, "the file")
    tgkill = {"x86_64": 234, "aarch64": 131}[platform.machine()]
    ctypes.CDLL(None).syscall(tgkill, wrapper.pid, threads_of(wrapper.pid)[thread], signal.SIGSEGV)
    assert "the program goes on" in wrapper.stderr.readline()
    assert_runs_free(wrapper)
    assert wrapper.finish(check=False).returncode == 7


def test_an_ordinary_user_launches_and_attaches(as_ordinary_user, python):
    folder = as_ordinary_user.folder
    source = "import time\ndef nap(): time.sleep(0.3)\nnap()\nexit(7)"
    result = as_ordinary_user("record", "-o", "a.txt", python(), "-c", source).finish(check=False)
    assert result.returncode == 7
    assert read_collapsed(folder / "a.txt").having("nap", "clock_nanosleep")

    allow = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))"
    spin = f"{allow}\nprint('ready', flush=True)\nsum(iter(int, 1))"
    program = as_ordinary_user.start([python(), "-c", spin])
    assert program.read_line() == "ready"
    as_ordinary_user("record", "-p", program.pid, "-d", 0.2, "-o", "b.txt").finish()
    assert read_collapsed(folder / "b.txt").having("{built-in method builtins.sum}")


def test_a_refusal_under_yama_names_the_setting_and_the_ways_out(as_ordinary_user, python):
    # Few test machines have Yama switched on, so its setting is faked, and the refusal has
    # another cause: the profiler is in a user namespace that the program is not in.
    program = as_ordinary_user.start([python(), "-c", "print('ready', flush=True); input()"])
    assert program.read_line() == "ready"
    setting = "mkdir /proc/sys/kernel/yama && echo 1 > /proc/sys/kernel/yama/ptrace_scope"
    steps = (
        f"mount -t tmpfs none /proc/sys/kernel && {setting} && ./pysample record -p {program.pid}"
    )
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", steps]
    message = as_ordinary_user.start(confined).finish(check=False).stderr
    assert all(word in message for word in ("ptrace_scope is 1", "record --", "PR_SET_PTRACER"))
