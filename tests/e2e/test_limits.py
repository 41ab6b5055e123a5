"""Files beyond the stated limits are refused, or cut short, within a cap on memory."""

import marshal
import resource
import struct

import pytest

from support.recordings import MAIN, chunk, encode, recording

START = recording(finished=False)
MEBIBYTE = 1 << 20


def deep_stack():
    return START + chunk(encode(17, encode(*MAIN)) + encode(2, 0, 0) * 100_001)


def long_name():
    return START + chunk(encode(17, encode(0, "n" * 70_000, "", "", 0, 0)))


def large_chunk():
    return START + struct.pack("<III", 2**31, 2**32 - 1, 0)


def endless_frames():
    return START + chunk(encode(17, encode(0, "n" * 60_000, "", "", 0, 0)) * 270) * 200


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MEBIBYTE,) * 2)


@pytest.mark.parametrize("make", [deep_stack, long_name, large_chunk, endless_frames])
def test_a_recording_is_read_up_to_the_limit(pysample, tmp_path, make):
    (tmp_path / "in.prof").write_bytes(make())
    result = pysample("convert", "in.prof", "-fraw", "-o", "-", preexec_fn=capped)
    assert "over the limit" in result.stderr and "work (x.py:11) 10" in result.stdout


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"a;" * 100_001 + b"b 1\n", "100,000 frames"),
        (lambda: b"a" * 17 * MEBIBYTE, "16 MiB"),
        (lambda: marshal.dumps({("f", 1, "n" * MEBIBYTE): (1, 1, 1.0, 1.0, {})}), "192 KiB"),
        (lambda: b"{" + b")\x01" * 100_000, "damaged"),
        (lambda: b"{(\xff\xff\xff\x7f", "cut off"),
    ],
)
def test_other_files_are_refused(pysample, tmp_path, make, words):
    (tmp_path / "in").write_bytes(make())
    result = pysample("flame", "in", preexec_fn=capped, check=False)
    assert result.returncode == 1 and words in result.stderr
