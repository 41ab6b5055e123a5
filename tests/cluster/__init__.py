"""Tests under real schedulers and launchers. scripts/test-cluster runs them."""
