"""What the memory layer adds to a loop.

usage: memory_switched.py PROGRAM ARGUMENT...

memory.py runs this under `record --memory`, with Python 3.11.
"""

import ctypes
import runpy
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from layer_switch import Imports

SECONDS = 10
PYMALLOC = 5  # As PYMEM_ALLOCATOR_PYMALLOC.


class Layer:
    def __init__(self) -> None:
        files = [sys.executable, sys.modules[np.empty.__self__.__name__].__file__ or ""]  # type: ignore[attr-defined]
        self.imports = Imports(files, "malloc|calloc|realloc|free", ctypes.CDLL("libc.so.6"))
        self.wrappers = {domain: (ctypes.c_void_p * 5)() for domain in (1, 2)}
        for domain, wrapper in self.wrappers.items():
            ctypes.pythonapi.PyMem_GetAllocator(domain, wrapper)

    def seconds_of(self, step: Callable[[], None], is_on: bool) -> float:
        self.imports.switch(is_on)
        ctypes.pythonapi._PyMem_SetupAllocators(PYMALLOC)
        for domain, wrapper in self.wrappers.items() if is_on else ():
            ctypes.pythonapi.PyMem_SetAllocator(domain, wrapper)
        # This step frees what was made before the switch, and warms the caches.
        step()
        start = time.perf_counter()
        step()
        return time.perf_counter() - start


def main() -> None:
    sys.argv = sys.argv[1:]
    step = runpy.run_path(sys.argv[0])["make_step"]()
    layer, added, end = Layer(), [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        added.append(layer.seconds_of(step, True) / layer.seconds_of(step, False) - 1)
    print(statistics.median(added))


if __name__ == "__main__":
    main()
