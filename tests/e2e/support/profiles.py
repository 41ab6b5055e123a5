"""Reads a profile while pysample still writes it."""

import time

import pytest

from support.collapsed import Stacks, parse_collapsed

PATIENCE = 20  # seconds; samples reach the file within one


def read_stacks(pysample, profile, *view):
    """The stacks so far. There are none while the file is absent or has no samples."""
    result = pysample("convert", profile, *view, "-f", "collapsed", "-o", "-", check=False)
    return parse_collapsed(result.stdout) if result.returncode == 0 else Stacks()


def wait_for_samples(pysample, profile, paths, *view):
    """Gives the stacks once each path, a tuple of names from the root, is in one of them."""
    deadline = time.monotonic() + PATIENCE
    while True:
        stacks = read_stacks(pysample, profile, *view)
        missing = [path for path in paths if not stacks.having(*path)]
        if not missing:
            return stacks
        if time.monotonic() > deadline:
            pytest.fail(f"{len(missing)} of {len(paths)} have no sample, such as {missing[:5]}")
        time.sleep(0.25)
