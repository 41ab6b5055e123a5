"""Recordings with known contents, written as docs/file-format.md says."""

import os
import struct
import zlib

SIGNATURE = b"\xff\x00pysample-rec\r\n"
RUNNING, WAITING, SLEEPING, GIL = 0, 1, 2, 8
MAIN = (0, "main", "x.py", "", 2, 1)
WORK = (0, "work", "x.py", "", 11, 10)
WORK_LATER = (0, "work", "x.py", "", 12, 10)
SLEEP = (3, "<built-in method time.sleep>", "", "", 0, 0)
BCAST = (2, "MPI_Bcast", "", "libmpi.so", 0, 0)
POLL = (1, "poll", "", "libc.so.6", 0, 0)
GEMM = (1, "gemm", "gemm.c", "libblas.so", 77, 0)
# By thread: the stack and flags of each tick.
THREADS = {
    "MainThread": [([MAIN, WORK], RUNNING | GIL)] * 10
    + [([MAIN, WORK_LATER, SLEEP], SLEEPING)] * 20
    + [([MAIN, BCAST, POLL], RUNNING)] * 10,
    "blas": [([POLL], SLEEPING)] * 35 + [([GEMM], WAITING)] * 2 + [([GEMM], RUNNING)] * 3,
}


def encode(*fields):
    result = b""
    for field in fields:
        if isinstance(field, int):
            while field >= 0x80:
                result, field = result + bytes([field & 0x7F | 0x80]), field >> 7
            result += bytes([field])
        else:
            result += encode(len(os.fsencode(field))) + os.fsencode(field)
    return result


def chunk(records):
    packed = zlib.compress(records)
    return struct.pack("<III", len(packed), len(records), zlib.crc32(packed)) + packed


def recording(threads=THREADS, rank=None, job="7", start=0, finished=True, cpu=None):
    """A recording with a tick every 10 ms, each in a chunk of its own.

    `cpu` has, by tick, the microseconds of CPU time that a reading then adds.
    """
    place = [0] if rank is None else [1, "test", job, rank, 0, 0]
    records = encode(16, encode("0.1.0", "node", 10**15 + start, 10_000, 1, 0, *place))
    records += encode(18, encode(100, 1, "3.12.0", encode("python")))
    for number, name in enumerate(threads):
        records += encode(19, encode(number, 0, 100 + number, name))
    result = SIGNATURE + struct.pack("<I", 1) + chunk(records)
    stacks = 0
    for tick, samples in enumerate(zip(*threads.values(), strict=True)):
        records = changes = b""
        for number, (frames, flags) in enumerate(samples):
            for depth, frame in enumerate(frames):
                records += encode(17, encode(*frame), 2, 0 if depth else stacks, stacks)
                stacks += 1
            changes += encode(number, stacks, flags)
        result += chunk(records + encode(1, 10_000, len(samples)) + changes)
        if cpu and tick in cpu:
            result += chunk(encode(22, encode(0, 2 * cpu[tick], *[0] * 14)))
    return result + (chunk(encode(21, encode(1, 0))) if finished else b"")
