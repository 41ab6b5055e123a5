"""The end-to-end tests' fixtures, and a check that no server can be reached from outside."""

import socket
from pathlib import Path

import pytest

# This is tests/e2e/conftest.py, since the present file is cluster.conftest.
from conftest import binary, mpi, pysample, report, run, script, start, tmux  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """srun, torchrun and Hydra listen on every address, so there must be no other."""
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes or socket.gethostname() != "localhost":
        pytest.fail("These tests need a network of their own. Run: scripts/test-cluster", False)
