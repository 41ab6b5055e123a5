"""Where things are. Whatever is missing fails the test, with the command that installs it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "examples"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ENVS = Path(os.environ.get("PYSAMPLE_ENVS") or CACHE / "pysample/envs").resolve()


def require(path, remedy):
    if not Path(path).exists():
        pytest.fail(f"{path} is missing. Run: {remedy}", pytrace=False)
    return Path(path)


def pysample_binary():
    path = Path(os.environ.get("PYSAMPLE") or ROOT / "build/bin/pysample").absolute()
    return require(path, "scripts/build (or name the binary in PYSAMPLE)")


def system_tool(name):
    """A program on PATH, such as "gdb" or "node"."""
    path = shutil.which(name)
    if path is None:
        pytest.fail(f"{name} is not on PATH. Run: scripts/install-packages test", pytrace=False)
    return Path(path)


def venv_tool(name):
    """A program installed beside pytest, such as "snakeviz", "tuna" or "gprof2dot"."""
    return require(Path(sys.executable).with_name(name), "scripts/install-tools")


def node_package(name):
    """The folder of an npm package, such as "speedscope" or "playwright-core"."""
    return require(ROOT / "node_modules" / name, "scripts/install-tools")


def conda_tool(environment, name):
    """A program in one of the environments that scripts/install-envs makes."""
    return require(ENVS / environment / "bin" / name, f"scripts/install-envs {environment}")
