"""A program on a pseudo-terminal of its own."""

import fcntl
import os
import re
import select
import signal
import termios
import time

import pytest

from support.processes import TIME_LIMIT


def _take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    """Starts `command` through the `start` fixture, on 24 rows of 80 columns."""

    def __init__(self, start, command, env=None):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (24, 80))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        variables = {"TERM": "xterm", **(env or {})}
        self.process = start(command, preexec_fn=_take_terminal, env=variables, **streams)
        os.close(slave)
        self.unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        """Reads until the output since the last match matches, and gives the match."""
        deadline = time.monotonic() + TIME_LIMIT
        while not (match := re.search(pattern, self.unread, re.DOTALL)):
            if not select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]:
                pytest.fail(f"waited for {pattern!r} in {self.unread!r}")
            try:
                self.unread += os.read(self.master, 65536).decode(errors="replace")
            except OSError:
                pytest.fail(f"the terminal closed without {pattern!r} in {self.unread!r}")
        self.unread = self.unread[match.end() :]
        return match
