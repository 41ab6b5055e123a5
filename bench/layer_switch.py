"""Switches a layer off and on within one run, since separate runs differ by more than it costs."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

Slots = dict[int, bytes]  # The content of each address.


class Imports:
    """The slots through which some loaded files call the functions whose names match a pattern."""

    def __init__(self, files: list[str], names: str, library: ctypes.CDLL) -> None:
        self.memory = os.open("/proc/self/mem", os.O_RDWR)
        self.direct: Slots = {}
        mappings = Path("/proc/self/maps").read_text().splitlines()
        for path in map(os.path.realpath, files):
            start = next(line for line in mappings if line.endswith(path)).partition("-")[0]
            listing = subprocess.check_output(["readelf", "-hrW", path], text=True)
            base = 0 if "EXEC (" in listing else int(start, 16)
            for offset, name in re.findall(
                rf"(?m)^(\w+) .*(?:SLOT|GLOB_DAT) .* ({names})[ @]", listing
            ):
                if hasattr(library, name):
                    function = ctypes.cast(library[name], ctypes.c_void_p)
                    self.direct[base + int(offset, 16)] = bytes(function)
        self.layer = {slot: os.pread(self.memory, 8, slot) for slot in self.direct}
        assert self.direct and self.layer != self.direct, "the layer is not active"

    def switch(self, is_on: bool) -> None:
        for slot, function in (self.layer if is_on else self.direct).items():
            os.pwrite(self.memory, function, slot)
