"""What the end-to-end tests share. conftest.py offers most of it as fixtures."""
