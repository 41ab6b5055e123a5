"""Under pysample a program gets the signals, terminal and status that it would get without."""

import os
import signal

import pytest

from support.processes import state_of, wait_until
from support.terminal import Terminal

UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}
# A wrapper's own children send it SIGCHLD.
RELAYED = sorted(set(signal.Signals) - UNCATCHABLE - {signal.SIGCHLD})

# Each delivery is one byte on the wakeup descriptor, even if Python runs the handler only once.
COUNTER = """
    import os, signal, sys
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in sys.argv[1:]:
        signal.signal(int(number), lambda *_: None)
    print("ready", flush=True)
    while True:
        print(os.read(reader, 1)[0], flush=True)
"""


@pytest.mark.parametrize("status", [0, 7, 255])
def test_exit_status(pysample, python, status):
    assert pysample("record", python(), "-c", f"exit({status})", check=False).returncode == status


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE])
def test_death_by_signal(pysample, python, number):
    source = "import os, signal, time; signal.signal(13, signal.SIG_DFL); time.sleep(0.1)"
    command = [python(), "-c", f"{source}; os.kill(os.getpid(), {number:d})"]
    assert pysample("record", "-o", "out.prof", *command, check=False).returncode == -number
    assert "incomplete" in pysample("flame", "out.prof").stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to the wrapper", "to the group"])
def test_every_signal_arrives_once(start, binary, script, python, send):
    numbers = [int(number) for number in RELAYED]
    wrapper = start([binary, "record", "-r", 1000, python(), script(COUNTER), *numbers])
    assert wrapper.read_line() == "ready"
    for number in numbers * 2:
        send(wrapper.pid, number)
        assert int(wrapper.read_line()) == number
        # The wrapper takes signals in order, so a second copy would come before this one.
        os.kill(wrapper.pid, signal.SIGRTMAX)
        assert int(wrapper.read_line()) == signal.SIGRTMAX


def test_mask_ignored_signals_limits_and_descriptors_are_inherited(run, binary, python):
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGRTMIN])
        for number in signal.SIGHUP, signal.SIGCHLD:
            signal.signal(number, signal.SIG_IGN)
        os.close(0)

    show = ["grep", "-hE", "^Sig(Blk|Ign)|files", "/proc/self/status", "/proc/self/limits"]
    for command in show, ["ls", "/proc/self/fd"], ["env"]:
        alone = run(command, preexec_fn=prepare).stdout
        assert run([binary, "record", "--no-tasks", *command], preexec_fn=prepare).stdout == alone


@pytest.fixture
def shell(start):
    with Terminal(start, ["bash", "--norc", "-i"], {"PS1": "shell> ", "HISTFILE": ""}) as screen:
        screen.expect("shell> ")
        yield screen


def test_ctrl_z_fg_and_ctrl_c(shell, binary, script, python):
    program = script("""
        import os
        print("running as", os.getpid(), flush=True)
        print("got", input())
        while True: pass
    """)
    shell.type(f"{binary} record -r 1000 -o out.prof {python()} {program}\n")
    pid = int(shell.expect(r"running as (\d+)\s")[1])

    def suspend_and_resume():
        shell.type("\x1a")
        shell.expect("Stopped.*shell> ")
        wait_until(lambda: state_of(pid) == "T", "the program to stop")
        shell.type("fg\n")
        wait_until(lambda: state_of(pid) in "RS", "the program to go on")

    suspend_and_resume()
    shell.type("a line\n")
    shell.expect("got a line")
    suspend_and_resume()
    shell.type("\x03")
    shell.expect("KeyboardInterrupt.*wrote out.prof.*shell> ")
    shell.type("echo status $?\n")
    shell.expect("status 130")


def test_an_interactive_prompt_and_pdb(shell, binary, python):
    shell.type(f"{binary} record -r 1000 -o out.prof {python()}\n")
    shell.expect(">>> ")
    shell.type("print('busy', 6 * 7); sum(iter(lambda: 0, 1))\n")
    shell.expect("busy 42")
    shell.type("\x03")
    shell.expect("KeyboardInterrupt.*>>> ")
    shell.type("breakpoint()\n")
    shell.expect(r"\(Pdb\) ")
    shell.type("p 11 * 11\n")
    shell.expect(r"121.*\(Pdb\) ")
    shell.type("c\n")
    shell.expect(">>> ")
    shell.type("\x04")
    assert "cut short" not in shell.expect("wrote out.prof.*shell> ")[0]
