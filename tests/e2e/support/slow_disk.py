"""A file system that is slow or hangs when a test says so. fuse_server.py serves it."""

import os
import sys
from pathlib import Path

import pytest

from support.tools import system_tool

SERVER = Path(__file__).with_name("fuse_server.py")
# The options of unshare for a mount namespace, and those of nsenter to join it.
NAMESPACES = [
    (["--map-root-user", "--mount"], ["--user", "--mount", "--preserve-credentials"]),
    (["--mount"], ["--mount"]),
]


def usable_namespace(run):
    for create, join in NAMESPACES:
        probe = [system_tool("unshare"), *create, "sh", "-c", "exec 3<> /dev/fuse"]
        if run(probe, check=False).returncode == 0:
            return create, join
    # An ordinary user cannot change this, so pytest only names the test.
    give_up = pytest.fail if os.geteuid() == 0 else pytest.skip
    give_up(
        "cannot open /dev/fuse in a mount namespace. Allow user namespaces and access to "
        "/dev/fuse, or run the tests as root."
    )


class SlowDisk:
    """Commands that start with the words `inside` see it at `path`. Its files are in `store`."""

    def __init__(self, start, run, folder):
        self.path, self.store = folder / "disk", folder / "store"
        self.path.mkdir()
        self.store.mkdir()
        create, join = usable_namespace(run)
        self.server = start(["unshare", *create, sys.executable, SERVER, self.path, self.store])
        assert self.server.read_line() == "mounted"
        self.inside = [system_tool("nsenter"), "--target", self.server.pid, *join, f"--wd={folder}"]
        # Closing a file asks the server to flush it, and no signal ends that wait, as one would on
        # NFS. The server refuses this first request, after which the kernel makes no more.
        run([*self.inside, "sh", "-c", ': > "$0" && rm "$0"', self.path / "first"])

    def tell(self, command):
        """The commands are listed in fuse_server.py."""
        self.server.send_line(command)
        assert self.server.read_line() == command

    def wait_until_holding(self):
        assert self.server.read_line() == "holding"

    def close(self):
        """Fails every request, so that no process is left waiting for one."""
        self.server.end()
