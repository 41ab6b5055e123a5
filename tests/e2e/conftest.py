"""Fixtures for the end-to-end tests. Every command runs in the test's `tmp_path`.

def test_attach(pysample, target, python, tmp_path):
    program = target(SOURCE, python=python("3.12"))
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 1, "-o", "out.txt")
    assert read_collapsed(tmp_path / "out.txt").having("main", "work").samples > 0

@pytest.mark.parametrize("name", MPI_STACKS)
def test_job(run, binary, mpi, name):
    stack = mpi(name)
    run([*stack.mpiexec(4), binary, "record", "--", stack.python, EXAMPLES / "slow_rank.py"])
"""

import contextlib
import functools
import itertools
import json
import os
import shutil
import tempfile
import textwrap
from pathlib import Path

import pytest

from support.collapsed import read_collapsed
from support.interpreters import build_shared_python, find_python
from support.mpi import find_mpi
from support.pages import paged_job, read  # noqa: F401
from support.processes import SLOWDOWN, TIME_LIMIT, Process, wait_until
from support.tmux import Tmux
from support.tools import ROOT, node_package, pysample_binary, system_tool

NOBODY = 65534
BROWSER_SCRIPTS = Path(__file__).with_name("browser")


@pytest.fixture(scope="session")
def binary():
    """The path of the pysample under test."""
    return pysample_binary()


@pytest.fixture
def start(tmp_path):
    """start(command, **Popen options) gives a Process, which teardown kills with its children."""
    with contextlib.ExitStack() as teardown:

        def start_process(command, *, cwd=tmp_path, **options):
            return teardown.enter_context(contextlib.closing(Process(command, cwd=cwd, **options)))

        yield start_process


@pytest.fixture
def run(start):
    """run(command, ...) gives a CompletedProcess. Pass check=False to allow a non-zero status."""

    def run_process(command, *, input=None, timeout=TIME_LIMIT, check=True, **options):
        return start(command, **options).finish(input, timeout=timeout, check=check)

    return run_process


@pytest.fixture
def pysample(run, binary):
    """pysample(*arguments, ...) is `run` for the pysample under test."""
    return lambda *arguments, **options: run([binary, *arguments], **options)


@pytest.fixture
def script(tmp_path):
    """script(source, name=None) writes the source, dedented, to a new file and gives its path."""
    numbers = itertools.count(1)

    def write_script(source, name=None):
        path = tmp_path / (name or f"program{next(numbers)}.py")
        path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        return path

    return write_script


@pytest.fixture
def target(start, script):
    """target(source text or Path, *arguments, python=Debian's, ...) starts it, unbuffered."""

    def start_target(program, *arguments, python=None, **options):
        path = script(program) if isinstance(program, str) else program
        return start([python or find_python("debian"), "-u", path, *arguments], **options)

    return start_target


@pytest.fixture
def record(pysample, tmp_path):
    """record(*arguments, ...) runs `pysample record` and gives the collapsed stacks."""

    def record_stacks(*arguments, **options):
        pysample("record", "-o", "out.txt", *arguments, **options)
        return read_collapsed(tmp_path / "out.txt")

    return record_stacks


@pytest.fixture
def report(pysample):
    """report(*arguments) gives what `pysample report --json` prints."""
    return lambda *arguments: json.loads(pysample("report", "--json", *arguments).stdout)


@pytest.fixture
def attach(start, target, record):
    """attach(source or command, ...) starts it, and gives its stacks once it prints "ready".

    `options` are for pysample, and `before` is called first. The function's `pid` is the target's.
    """

    def attach_to(program, *arguments, options=(), seconds=0.3, before=None, **more):
        is_command = isinstance(program, list)
        process = start(program, **more) if is_command else target(program, *arguments, **more)
        attach_to.pid = process.pid
        assert process.read_line() == "ready"
        if before:
            before()
        stacks = record("--pid", process.pid, "-d", seconds * SLOWDOWN, *options)
        process.end()
        return stacks

    return attach_to


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """python(name, shared=False) gives an interpreter; with `shared`, one using libpython.so."""
    folder = tmp_path_factory.mktemp("interpreters")

    @functools.cache
    def interpreter(name="debian", shared=False):
        return build_shared_python(name, folder) if shared else find_python(name)

    return interpreter


@pytest.fixture(scope="session")
def mpi(tmp_path_factory):
    """mpi(name) gives an Mpi, with `.mpiexec(ranks)` and `.python`."""
    return functools.partial(find_mpi, scratch=tmp_path_factory.mktemp("mpi"))


@pytest.fixture
def as_ordinary_user(start, binary):
    """as_ordinary_user(*arguments) starts pysample without privileges, in a folder of its own.

    The function's `folder` is that folder, and `start(command)` starts any other program so.
    """
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o777)
        copy = shutil.copy(binary, folder)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

        def start_pysample(*arguments, **options):
            return start_pysample.start([copy, *arguments], **options)

        start_pysample.start = functools.partial(start, cwd=folder, **user)
        start_pysample.folder = folder
        yield start_pysample


@pytest.fixture
def browse(run):
    """browse(name, *arguments) runs a script in browser/, and gives what it saw."""

    def run_script(name, *arguments):
        node_package("playwright-core")
        browser = system_tool("chromium-headless-shell")
        command = [system_tool("node"), BROWSER_SCRIPTS / name, browser]
        return json.loads(run([*command, *arguments]).stdout)

    return run_script


@pytest.fixture
def tmux(run, start):
    """A shell in a tmux of its own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        session = Tmux(run, f"{folder}/socket")
        start([*session.words, "-D"])
        wait_until(lambda: run([*session.words, "-N", "ls"], check=False).returncode == 0, "tmux")
        session("new-session", "-d", "-x", 100, "-y", 30, "HISTFILE= PS1='shell> ' bash --norc")
        session.expect("shell>")
        yield session


@pytest.fixture
def package(binary, monkeypatch):
    """Lets the test's programs import python/pysample, with the binary under test."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PYSAMPLE", str(binary))
