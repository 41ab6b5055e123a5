"""Drives a tmux server."""

import re
import shlex

from support.processes import wait_until
from support.tools import system_tool


class Tmux:
    def __init__(self, run, socket):
        self.run, self.words = run, [system_tool("tmux"), "-u", "-f", "/dev/null", "-S", socket]

    def __call__(self, *words):
        return self.run([*self.words, *words]).stdout

    def enter(self, *words):
        self("send-keys", shlex.join(map(str, words)), "Enter")

    def expect(self, pattern):
        def search():
            self.screen = self("capture-pane", "-p")
            return re.search(pattern, self.screen, re.DOTALL)

        try:
            return wait_until(search, pattern, 30)
        finally:
            print(self.screen)
