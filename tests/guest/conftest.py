"""The end-to-end tests' fixtures, and a check that the kernel's settings may be changed."""

from pathlib import Path

import pytest

# This is tests/e2e/conftest.py, since the present file is guest.conftest.
from conftest import (  # noqa: F401
    as_ordinary_user,
    attach,
    binary,
    pysample,
    python,
    record,
    report,
    run,
    script,
    start,
    target,
)


@pytest.fixture(scope="session", autouse=True)
def only_in_the_guest():
    if "pysample_guest" not in Path("/proc/cmdline").read_text().split():
        pytest.fail("These tests change the kernel's settings. Run: scripts/test-guest", False)
