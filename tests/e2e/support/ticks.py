"""When a recording's ticks were taken, read as docs/file-format.md says.

bench/ticks.py uses this too, so it has types and does without pytest.
"""

import bisect
import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

SIGNATURE = b"\xff\x00pysample-rec\r\n"
CHUNK_HEADER = struct.Struct("<III")
TICK, STACK, HEADER = 1, 2, 16


class Fields(io.BytesIO):
    def number(self) -> int:
        result = shift = 0
        while True:
            [byte] = self.read(1)
            result |= (byte & 0x7F) << shift
            if byte < 0x80:
                return result
            shift += 7

    def block(self) -> bytes:
        return self.read(self.number())

    def skip_numbers(self, count: int) -> None:
        for _ in range(count):
            self.number()


def chunks_of(path: Path) -> Iterator[bytes]:
    """The records in each chunk of a finished recording."""
    data = path.read_bytes()
    version_size = 4
    file = io.BytesIO(data[data.index(SIGNATURE) + len(SIGNATURE) + version_size :])
    while header := file.read(CHUNK_HEADER.size):
        packed_size, _, _ = CHUNK_HEADER.unpack(header)
        yield zlib.decompress(file.read(packed_size))


def read_ticks(path: Path) -> list[int]:
    """The time of each tick, in microseconds since the Unix epoch."""
    records = b"".join(chunks_of(path))
    fields, time, ticks = Fields(records), 0, []
    while fields.tell() < len(records):
        tag = fields.number()
        if tag == TICK:
            time += fields.number()
            ticks.append(time)
            fields.skip_numbers(3 * fields.number())
        elif tag == STACK:
            fields.skip_numbers(2)
        elif tag == HEADER:
            header = Fields(fields.block())
            _version, _host, time = header.block(), header.block(), header.number()
        else:
            fields.block()
    return ticks


def distances(ticks: list[int], others: list[int]) -> list[int]:
    """For each tick within the time that the others span, how far the nearest of them is."""
    result = []
    for tick in ticks:
        after = bisect.bisect(others, tick)
        if 0 < after < len(others):
            result.append(min(tick - others[after - 1], others[after] - tick))
    return result
