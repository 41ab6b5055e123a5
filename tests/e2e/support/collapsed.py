"""Reads collapsed stacks: `name (file:line);symbol (library) 12`."""

import re
from dataclasses import dataclass
from pathlib import Path

FRAME = re.compile(r"(?P<name>.*) \((?P<file>[^()]*?)(?::(?P<line>\d+))?\)")


@dataclass(frozen=True)
class Frame:
    name: str
    file: str | None = None  # the library, for a native frame
    line: int | None = None

    @classmethod
    def parse(cls, text):
        match = FRAME.fullmatch(text)
        if match is None:
            return cls(text)
        return cls(match["name"], match["file"], int(match["line"]) if match["line"] else None)

    @property
    def is_python(self):
        return self.line is not None


@dataclass(frozen=True)
class Stack:
    frames: tuple[Frame, ...]  # root first
    count: int

    @property
    def names(self):
        return [frame.name for frame in self.frames]

    @property
    def python_frames(self):
        return [frame for frame in self.frames if frame.is_python]

    def has(self, *names):
        """Whether the names appear in this order from the root, with or without gaps."""
        remaining = iter(self.names)
        return all(name in remaining for name in names)


class Stacks(list):
    def having(self, *names):
        return Stacks(stack for stack in self if stack.has(*names))

    @property
    def commonest(self):
        return max(self, key=lambda stack: stack.count)

    @property
    def samples(self):
        return sum(stack.count for stack in self)


def parse_collapsed(text):
    stacks = Stacks()
    for line in filter(None, text.split("\n")):
        frames, count = line.rsplit(" ", 1)
        stacks.append(Stack(tuple(map(Frame.parse, frames.split(";"))), int(count)))
    return stacks


def read_collapsed(path):
    return parse_collapsed(Path(path).read_text(encoding="utf-8", errors="surrogateescape"))
