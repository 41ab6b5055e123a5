"""Child processes that have a time limit and never outlive their test."""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

TIME_LIMIT = 120  # seconds; only a hang should reach it, even on a loaded machine
SLOWDOWN = float(os.environ.get("PYSAMPLE_SLOWDOWN", 1))  # An emulated machine sets this.
PR_SET_PTRACER = 0x59616D61
LIBC = ctypes.CDLL(None)


def wait_until(condition, what, timeout=TIME_LIMIT):
    """Polls `condition` and returns its first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return result


def state_of(pid):
    """Of a process or a thread, as ps prints it."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1].decode()


def _prepare_child():
    # Yama refuses siblings, which pysample and its target are here.
    LIBC.prctl(PR_SET_PTRACER, *map(ctypes.c_ulong, (os.getppid(), 0, 0, 0)))
    # A shell's background job ignores these, and would pass that on.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


class Process(subprocess.Popen):
    """A Popen in a session of its own, by default with all three streams as UTF-8 pipes.

    `env` adds to the inherited environment; a value of None removes a variable.
    """

    def __init__(self, command, *, env=None, text=True, **options):
        variables = {**os.environ, **(env or {})}
        defaults = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "preexec_fn": _prepare_child,
            **({"encoding": "utf-8", "errors": "surrogateescape"} if text else {}),
        }
        super().__init__(
            [word if isinstance(word, bytes) else str(word) for word in command],
            env={name: str(value) for name, value in variables.items() if value is not None},
            start_new_session=True,
            **{**defaults, **options},
        )

    def read_line(self, timeout=TIME_LIMIT):
        """The next line of stdout, without its newline."""
        deadline = time.monotonic() + timeout
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                self._fail(f"printed no line in {timeout} s")
            byte = os.read(self.stdout.fileno(), 1)  # select cannot see into a buffer
            if not byte:
                self._fail("closed stdout before the end of a line")
            line += byte
        return os.fsdecode(line[:-1])

    def send_line(self, line=""):
        os.write(self.stdin.fileno(), os.fsencode(line) + b"\n")

    def finish(self, input=None, *, timeout=TIME_LIMIT, check=True):
        """Closes stdin and waits. With `check`, any exit status but 0 fails the test."""
        try:
            stdout, stderr = self.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            self._fail(f"did not end in {timeout} s")
        if check and self.returncode != 0:
            pytest.fail(f"{self.args} ended with {self.returncode}\n{stdout}\n{stderr}")
        return subprocess.CompletedProcess(self.args, self.returncode, stdout, stderr)

    def family(self):
        """The ids of the processes in this one's session, and of all their descendants."""
        found, children = [], {}
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                _, parent, _, session, *_ = (path / "stat").read_bytes().rpartition(b")")[2].split()
                if int(session) == self.pid:
                    found.append(int(path.name))
                else:
                    children.setdefault(int(parent), []).append(int(path.name))
        for pid in found:
            found.extend(children.pop(pid, []))
        return found

    def signal_family(self, number):
        for pid in self.family():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def end(self):
        """Kills the whole family: MPI launchers move their ranks out of the process group."""
        self.signal_family(signal.SIGKILL)
        self.wait()

    def close(self):
        self.end()
        for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
            with contextlib.suppress(BrokenPipeError):
                stream.close()

    def _fail(self, what):
        self.end()
        stdout, stderr = self.communicate(timeout=10)
        pytest.fail(f"{self.args} {what} (status {self.returncode})\n{stdout}\n{stderr}")
