"""Profiles a block of the running program."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import threading
import warnings
from pathlib import Path
from typing import Sequence

from ._binary import Error, find_binary
from ._report import Report, load

PR_SET_PTRACER = 0x59616D61


def _allow_tracing_by(pid: int) -> None:
    """Lets `pid` and its descendants trace this process. Without Yama it fails harmlessly."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))


class profile:
    """`with pysample.profile("out.prof"):` samples the block from another process.

    `options` are further words for `pysample record`. Under MPI each rank gets a file of its own,
    whose name is in `path` from the start of the block. If the object is entered again, by a nested
    block or another thread, the one recording goes on until the last of those blocks ends.
    """

    _active = 0

    def __init__(
        self,
        output: str | os.PathLike[str] = "./",
        *,
        rate: float | None = None,
        native: bool = True,
        options: Sequence[str] = (),
    ) -> None:
        self.path = Path(output)
        self._words = ["--output", os.fspath(output)]
        if rate is not None:
            self._words.append(f"--rate={rate}")
        self._words += options
        if not native:
            self._words.append("--no-native")
        self._owner = os.getpid()
        self._open_blocks = 0
        self._lock = threading.Lock()

    def __enter__(self) -> profile:
        if self._owner != os.getpid():  # A forked child must not take over its parent's sampler.
            self._owner, self._open_blocks, self._lock = os.getpid(), 0, threading.Lock()
        with self._lock:
            if self._open_blocks == 0:
                self._start()
            self._open_blocks += 1
        return self

    def __exit__(self, *_: object) -> None:
        if self._owner != os.getpid() or self._open_blocks == 0:
            return
        with self._lock:
            self._open_blocks -= 1
            messages = self._stop() if self._open_blocks == 0 else ""
        if messages:
            warnings.warn(messages, RuntimeWarning, stacklevel=2)

    def report(self) -> Report:
        return load(self.path)

    def _start(self) -> None:
        command = [find_binary(), "record", "-q", f"--pid={self._owner}", *self._words]
        _allow_tracing_by(self._owner)
        profile._active += 1
        try:
            # The sampler gets its own session, so that it survives a Ctrl-C that the program
            # handles.
            self._sampler = subprocess.Popen(
                [*command, "--ready-fd=1"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError:
            self._release()
            raise
        name = b""
        try:
            assert self._sampler.stdout
            name = self._sampler.stdout.read()
        finally:
            messages = "" if name else self._stop()
        if not name:
            raise Error(messages or "pysample was killed before it began to sample")
        self.path = Path(os.fsdecode(name[:-1])).absolute()

    def _stop(self) -> str:
        try:
            self._sampler.send_signal(signal.SIGINT)
            messages = self._sampler.communicate()[1].decode().strip()
            if not messages and self._sampler.returncode < 0:
                return f"pysample was killed by signal {-self._sampler.returncode} before the end"
            return messages
        finally:
            self._release()

    def _release(self) -> None:
        profile._active -= 1
        if profile._active == 0:
            _allow_tracing_by(0)
