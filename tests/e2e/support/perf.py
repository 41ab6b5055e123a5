"""Marks for the tests that need perf events, which ordinary users often may not have."""

import pytest

from .without_perf import perf_is_allowed, without_perf

# pytest lists each test that it has had to skip, with this reason.
needs_perf = pytest.mark.skipif(
    not perf_is_allowed(),
    reason="perf events are forbidden; root allows them by: sysctl kernel.perf_event_paranoid=2",
)

# Gives a test `wrapper`, the words to put before pysample.
WITH_AND_WITHOUT_PERF = pytest.mark.parametrize(
    "wrapper",
    [pytest.param([], id="perf", marks=needs_perf), pytest.param(without_perf(), id="noperf")],
)
