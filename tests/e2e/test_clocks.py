"""Hosts whose clocks differ, or that are slow. One real run is relabelled as three hosts'."""

import struct
import zlib

import pytest

SIGNATURE = b"\xff\x00pysample-rec\r\n"
PROGRAM = """
    import sys, time
    from mpi4py.MPI import COMM_WORLD as world
    def solve():
        time.sleep(0.2 if str(world.rank) in sys.argv[1] else 0.1)
    for step in range(15):
        solve()
        world.allreduce(step)
"""


def read_number(data):
    size = next(index for index, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * index for index, byte in enumerate(data[:size])), data[size:]


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def relabelled(data, host, lead):
    """The first chunk holds only the header, as docs/file-format.md describes it."""
    start = data.index(SIGNATURE) + len(SIGNATURE) + 4
    end = start + 12 + struct.unpack_from("<I", data, start)[0]
    _, fields = read_number(zlib.decompress(data[start + 12 : end])[1:])
    version, fields = fields[: fields[0] + 1], fields[fields[0] + 1 :]
    time, rest = read_number(fields[fields[0] + 1 :])
    fields = version + number(len(host)) + host.encode() + number(time + int(lead * 1e6)) + rest
    record = b"\x10" + number(len(fields)) + fields
    packed = zlib.compress(record)
    sizes = struct.pack("<III", len(packed), len(record), zlib.crc32(packed))
    return data[:start] + sizes + packed + data[end:]


@pytest.fixture
def on_hosts(run, binary, mpi, script, tmp_path):
    """on_hosts(slow ranks) runs the job, and gives a function that copies it with those leads."""

    def record(slow_ranks):
        stack = mpi("openmpi4")
        command = [binary, "record", "-r", 100, "-o", "real/", stack.python, script(PROGRAM)]
        run([*stack.mpiexec(6), *command, slow_ranks], env={"OMPI_MCA_mpi_yield_when_idle": 1})

        def copy(*leads):
            folder = tmp_path / str(leads)
            folder.mkdir()
            for rank, path in enumerate(sorted((tmp_path / "real").iterdir())):
                data = relabelled(path.read_bytes(), f"n{rank // 2}", leads[rank // 2])
                (folder / path.name).write_bytes(data)
            return folder

        return copy

    return record


def straggler(found):
    [finding] = [one for one in found["findings"] if one["kind"] == "straggler"]
    return finding


@pytest.mark.alone
@pytest.mark.parametrize("slow_ranks", ["3", "23"])
def test_clocks_change_neither_verdict_nor_saving(on_hosts, report, pysample, slow_ranks):
    copy = on_hosts(slow_ranks)
    equal = report(copy(0, 0, 0))
    assert {process["clock_lead_s"] for process in equal["processes"]} == {0}
    expected = straggler(equal)
    assert expected["ranks"] == list(map(int, slow_ranks))
    assert ("The host n1 is slow" in expected["message"]) == (slow_ranks == "23")
    for leads in (0, 2, 0), (-2, 0, 0), (0, 0, 3600):
        folder = copy(*leads)
        found = report(folder)
        measured = [process["clock_lead_s"] for process in found["processes"][::2]]
        assert measured == pytest.approx(leads, abs=0.05)
        assert straggler(found)["ranks"] == expected["ranks"]
        assert straggler(found)["saving_s"] == pytest.approx(expected["saving_s"], rel=0.1)
    assert "clocks that were off: n2 +" in pysample("report", folder).stdout
    assert "the clock of n2 was 3600 s ahead" in pysample("flame", folder).stderr
