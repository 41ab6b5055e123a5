"""The two ranks of ping_pong.py, which runs them under `record --mpi`."""

import ctypes
import statistics
import time

from layer_switch import Imports
from mpi4py import MPI

PAIRS = 500
WORLD = MPI.COMM_WORLD


def round_trip(imports: Imports, with_layer: bool, count: int = 1000) -> float:
    imports.switch(with_layer)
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
    imports = Imports([MPI.__file__], "MPI_(?:Send|Recv)(?:_c)?", ctypes.CDLL(MPI.__file__))
    pairs = [(round_trip(imports, False), round_trip(imports, True)) for _ in range(PAIRS)]
    if WORLD.rank == 0:
        added = statistics.median(with_layer / without - 1 for without, with_layer in pairs)
        print(statistics.median(pair[0] for pair in pairs), added)


if __name__ == "__main__":
    main()
