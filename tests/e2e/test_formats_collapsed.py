"""Collapsed stacks as input."""

import pstats

import pytest

from support.collapsed import parse_collapsed
from support.recordings import recording
from support.tools import venv_tool

STACKS = "main (a b/é.py:2);MPI_Bcast (libmpi.so) 3\nmain (a b/é.py:2);work (x.py:9) 12\n"
SPIN = """
    import time
    def work():
        end = time.monotonic() + 0.5
        while time.monotonic() < end: pass
    work()
"""


@pytest.fixture
def convert(pysample, tmp_path):
    def convert_text(text):
        (tmp_path / "in.txt").write_bytes(text.encode())
        return pysample("convert", "in.txt", "-fraw", "-o", "-")

    return convert_text


@pytest.mark.parametrize(
    "text",
    [
        STACKS,
        STACKS.replace("\n", "\r\n"),
        STACKS.replace("\n", "\r"),
        STACKS.replace("\n", " \t\n\n"),
        STACKS.replace(") ", ")\t"),
        STACKS.rstrip(),
        "\ufeff" + STACKS,
        "# a comment\n" + STACKS,
    ],
)
def test_however_it_was_saved(convert, text):
    result = convert(text)
    assert result.stdout == STACKS and "warning" not in result.stderr


def test_a_cut_file_keeps_its_whole_lines(convert):
    result = convert(STACKS + "main (x.p")
    assert result.stdout == STACKS and "line 3 ends in no sample count" in result.stderr


def test_the_stacks_of_perf(convert, pysample, tmp_path):
    text = "python3;[unknown];std::map<int, int>::at;clear_page_[k] 250000\n"
    assert convert(text).stdout == text
    pysample("convert", "in.txt", "-o", "out.prof")
    assert pstats.Stats(str(tmp_path / "out.prof")).stats["~", 0, "clear_page_[k]"][0] == 250000


def test_the_stacks_of_py_spy(run, pysample, script, python):
    record = [venv_tool("py-spy"), "record", "-t", "-f", "raw", "-o", "in.txt"]
    run([*record, "--", python(), script(SPIN)], check=False)
    stacks = parse_collapsed(pysample("convert", "in.txt", "-fraw", "-o", "-").stdout)
    assert stacks.having("<module>", "work").commonest.frames[-1].line == 4


@pytest.mark.parametrize("format", ["--collapsed", "--pstats"])
def test_the_files_of_tachyon(run, pysample, script, python, format):
    run([python("3.15"), "-m", "profiling.sampling", "run", format, "-o", "in", script(SPIN)])
    stacks = parse_collapsed(pysample("convert", "in", "-fraw", "-o", "-").stdout)
    assert stacks.having("<module>", "work").commonest.python_frames[-1].line == 4


def test_a_folder_gives_them_only_when_it_has_nothing_better(pysample, convert, tmp_path):
    convert(STACKS)
    assert pysample("convert", ".", "-fraw", "-o", "-").stdout == STACKS
    (tmp_path / "one.prof").write_bytes(recording())
    assert "é" not in pysample("convert", ".", "-fraw", "-o", "-").stdout
