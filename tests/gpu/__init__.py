"""Checks on a real NVIDIA card. scripts/test-gpu runs them."""
