"""The two ranks of ping_pong.py, which runs them under `record --mpi`.

Separate runs differ by more than the layer costs. So one run switches the layer off and on every
few milliseconds, by pointing mpi4py's imports of MPI_Send and MPI_Recv at MPI itself and back.
"""

import ctypes
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from mpi4py import MPI

PAIRS = 500
WORLD = MPI.COMM_WORLD


def import_slots() -> dict[int, bytes]:
    """The address of each slot, with the address of MPI's own function."""
    path = os.path.realpath(MPI.__file__)
    mappings = Path("/proc/self/maps").read_text().splitlines()
    base = int(next(line for line in mappings if line.endswith(path)).partition("-")[0], 16)
    relocations = subprocess.check_output(["readelf", "-rW", path], text=True)
    library = ctypes.CDLL(path)
    return {
        base + int(offset, 16): bytes(ctypes.cast(library[name], ctypes.c_void_p))
        for offset, name in re.findall(r"(?m)^(\w+) .* (MPI_(?:Send|Recv)(?:_c)?) ", relocations)
        if hasattr(library, name)
    }


def round_trip(memory: int, slots: dict[int, bytes], count: int = 1000) -> float:
    for slot, function in slots.items():
        os.pwrite(memory, function, slot)
    buffer = bytearray(8)
    WORLD.Barrier()
    start = time.perf_counter()
    if WORLD.rank == 0:
        for _ in range(count):
            WORLD.Send(buffer, 1)
            WORLD.Recv(buffer, 1)
    else:
        for _ in range(count):
            WORLD.Recv(buffer, 0)
            WORLD.Send(buffer, 0)
    return (time.perf_counter() - start) / count


def main() -> None:
    memory = os.open("/proc/self/mem", os.O_RDWR)
    direct = import_slots()
    layer = {slot: os.pread(memory, len(function), slot) for slot, function in direct.items()}
    assert direct and all(direct[slot] != layer[slot] for slot in direct), "the layer is not active"
    pairs = [(round_trip(memory, direct), round_trip(memory, layer)) for _ in range(PAIRS)]
    if WORLD.rank == 0:
        added = statistics.median(with_layer / without - 1 for without, with_layer in pairs)
        print(statistics.median(pair[0] for pair in pairs), added)


if __name__ == "__main__":
    main()
