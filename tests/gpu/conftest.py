"""The end-to-end tests' fixtures."""

# This is tests/e2e/conftest.py, since the present file is gpu.conftest.
from conftest import binary, pysample, report, run, script, start  # noqa: F401
