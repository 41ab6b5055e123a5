"""Tests that need aarch64, or a kernel of their own. scripts/test-guest runs them."""
