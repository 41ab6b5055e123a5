"""The program is unharmed when pysample alone is killed or stopped."""

import os
import random
import select
import signal
import time

import pytest

from support.processes import state_of
from support.profiles import wait_for_samples
from support.tools import system_tool
from support.without_perf import without_perf

# The loop in `send` is correct whatever each write returns, unless the count is a lie. Each message
# has a new thread, of which the sampler knows nothing yet.
SENDER = """
    import hashlib, os, random, subprocess, sys, threading

    def send(message):
        global short_writes
        rest = memoryview(message)
        while rest := rest[os.write(receiver.stdin.fileno(), rest):]:
            short_writes += 1

    receiver = subprocess.Popen("md5sum", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    message, messages, short_writes = random.randbytes(4 << 20), 0, 0
    sent = hashlib.md5()
    listener = threading.Thread(target=input)
    listener.start()
    print("ready")
    while listener.is_alive():
        sender = threading.Thread(target=send, args=[message])
        sender.start()
        sent.update(message)
        sender.join()
    arrived = receiver.communicate()[0].split()[0].decode()
    print(arrived, sent.hexdigest(), short_writes)
"""


@pytest.fixture
def attach_profiler(start, binary):
    """attach_profiler(pid, *options, wrapper=[]) gives a pysample that has begun to sample."""

    def attach_to(pid, *options, wrapper=()):
        reader, writer = os.pipe()
        command = [*wrapper, binary, "record", "-p", pid, "--ready-fd", writer, *options]
        profiler = start(command, pass_fds=[writer])
        os.close(writer)
        with open(reader) as ready:
            assert ready.read(), "pysample ended before it had begun to sample"
        return profiler

    return attach_to


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["KILL", "TERM"])
def test_a_kill_amid_large_writes_changes_no_byte(
    attach_profiler, target, pysample, tmp_path, number
):
    """PYSAMPLE_KILLS=500 makes a soak test of it."""
    dice = random.Random(12)
    program = target(SENDER)
    assert program.read_line() == "ready"
    for kill in range(int(os.environ.get("PYSAMPLE_KILLS", 12))):
        profile = tmp_path / f"{kill}.prof"
        options = ["-r", 100 if kill % 3 == 2 else 1000, "-o", profile]
        profiler = attach_profiler(program.pid, *options, wrapper=without_perf() * (kill % 2))
        # Samples take a second to reach the file, so only the first runs wait for that proof.
        if kill < 2:
            wait_for_samples(pysample, profile, [("send", "{built-in method posix.write}")])
        time.sleep(dice.uniform(0.02, 0.06))
        profiler.send_signal(number)
        profiler.finish(check=False)
        profiler.close()
    arrived, sent, short_writes = program.finish("\n").stdout.split()
    assert arrived == sent, "the receiver got other bytes than were sent"
    assert short_writes == "0"


# The thread that answers is the busy one, so it is the one that samples stop.
ANSWERER = """
    import os, select, sys

    def answer_until(last_line):
        while True:
            while not select.select([sys.stdin], [], [], 0)[0]:
                for _ in range(20_000): pass
            line = input()
            print(line, flush=True)
            if line == last_line: return

    def afterwards():
        answer_until("end")

    print("ready", flush=True)
    answer_until("go on")
    afterwards()
"""


def assert_answers(program, line):
    program.send_line(line)
    # A timeout in read_line would wait for the program to die, which a stopped tracer prevents.
    assert select.select([program.stdout], [], [], 20)[0], "the program was left stopped"
    assert program.read_line() == line


@pytest.mark.parametrize("launched", [False, True], ids=["attached", "launched"])
@pytest.mark.sanitized
def test_stopping_pysample_never_leaves_the_program_stopped(
    attach_profiler, start, binary, script, python, pysample, tmp_path, launched
):
    """PYSAMPLE_STOPS=500 makes a soak test of it."""
    dice = random.Random(12)
    command, options = [python(), script(ANSWERER)], ["-r", 5000, "-o", "out.prof"]
    # With perf events, a thread that computes is never stopped.
    record = [*without_perf(), binary, "record"]
    program = start([*record, *options, *command] if launched else command)
    assert program.read_line() == "ready"
    profiler = (
        program if launched else attach_profiler(program.pid, *options, wrapper=without_perf())
    )
    wait_for_samples(pysample, tmp_path / "out.prof", [("answer_until",)])

    def stays_stopped():
        time.sleep(0.06)
        return state_of(profiler.pid) == "T"

    stayed = []
    for _ in range(int(os.environ.get("PYSAMPLE_STOPS", 30))):
        time.sleep(dice.uniform(0.02, 0.03))
        profiler.send_signal(signal.SIGSTOP)
        time.sleep(0.002)
        assert_answers(program, "are you running?")
        stayed.append(stays_stopped())
        profiler.send_signal(signal.SIGCONT)
    # pysample wakes to let the program go, and then stops again. If it cannot tell why it was
    # woken, as when a crowded machine delays it, it stays awake.
    assert stayed.count(True) > len(stayed) / 3

    assert_answers(program, "go on")
    wait_for_samples(pysample, tmp_path / "out.prof", [("afterwards",)])
    assert_answers(program, "end")
    program.finish()
    assert profiler.wait(20) == 0


# What the kernel does if the rescue timer fires, is set again before pysample has taken its signal,
# and fires once more.
FALSE_WAKE_UP = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
int sigtimedwait(const sigset_t* set, siginfo_t* info, const struct timespec* time) {
  static int has_woken;
  if (has_woken || !sigismember(set, SIGCONT) || !sigismember(set, SIGTERM))
    return ((typeof(&sigtimedwait))dlsym(RTLD_NEXT, "sigtimedwait"))(set, info, time);
  has_woken = fputs("woken", stderr);
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGCONT}, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
  for (sigset_t pending; sigpending(&pending) == 0 && !sigismember(&pending, SIGCONT);) {}
  errno = EINTR;
  return -1;
}
"""


def test_a_false_wake_up_is_not_taken_for_a_stop(start, run, binary, script, python, tmp_path):
    run([system_tool("cc"), "-shared", "-fPIC", script(FALSE_WAKE_UP, "wake.c"), "-o", "wake.so"])
    record = [binary, "record", "-q", "-o", "out.prof", "--", python(), "-c", "print(42)"]
    result = start(["env", f"LD_PRELOAD={tmp_path}/wake.so", *record]).finish(timeout=20)
    assert (result.stdout, result.stderr) == ("42\n", "woken")


# Hides a thread's stop from pysample and ends the recording, so that only the end of the tracing
# thread releases that thread. SIGSTOP comes just before that end.
STOP_AT_THREAD_END = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
static void stop(void* unused) {
  write(1, "stopping\\n", 9);
  raise(SIGSTOP);
}
int waitid(idtype_t kind, id_t id, siginfo_t* info, int flags) {
  static pthread_key_t key;
  static int has_key;
  if (!(flags & __WNOTHREAD))
    return ((typeof(&waitid))dlsym(RTLD_NEXT, "waitid"))(kind, id, info, flags);
  if (!has_key) {
    has_key = pthread_key_create(&key, stop) == 0;
    pthread_setspecific(key, &key);
    kill(getpid(), SIGINT);
  }
  return 0;
}
"""


def test_a_stop_as_the_tracing_thread_ends_leaves_the_program_running(
    start, target, run, binary, script, tmp_path
):
    source = script(STOP_AT_THREAD_END, "stop.c")
    run([system_tool("cc"), "-shared", "-fPIC", source, "-o", "stop.so"])
    program = target(ANSWERER)
    assert program.read_line() == "ready"
    record = [binary, "record", "-q", "-o", "out.prof", "-p", program.pid]
    profiler = start([*without_perf(), "env", f"LD_PRELOAD={tmp_path}/stop.so", *record])
    assert profiler.read_line() == "stopping"
    assert_answers(program, "are you running?")
