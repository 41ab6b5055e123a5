"""Finds and runs the `pysample` program."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess


class Error(RuntimeError):
    """pysample could not do it. The message names the cause and the remedy."""


@functools.lru_cache(maxsize=None)
def find_binary() -> str:
    """The one in $PYSAMPLE, or else this package's own, or else the one on PATH."""
    from importlib import metadata

    own = [
        str(file.locate())
        for package in metadata.distributions(name="pysample")
        for file in package.files or []
        if file.parts[-2:] == ("bin", "pysample")
    ]
    for candidate in [os.environ.get("PYSAMPLE", ""), *own, "pysample"]:
        if path := shutil.which(candidate):
            return os.path.realpath(path)
    raise Error("the pysample program is missing; install it with pip, or name it in $PYSAMPLE")


def run(*words: str, output: str | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a command that prints its result, or writes it to the new file `output`."""
    command = [find_binary(), *words, *(["-o", output] if output else [])]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    # In a program that ignores SIGCHLD, or reaps all its children, the status always reads as 0.
    has_result = os.path.exists(output) if output else bool(result.stdout)
    if result.returncode != 0 or not has_result:
        raise Error(result.stderr.strip() or f"pysample {words[0]} was killed before the end")
    return result
