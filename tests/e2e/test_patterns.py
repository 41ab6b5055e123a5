"""--focus and --hide."""

import pstats

import pytest

from support.collapsed import parse_collapsed
from support.recordings import recording


@pytest.fixture(params=["in.prof", "in.txt"])
def stacks(request, pysample, tmp_path):
    (tmp_path / "in.prof").write_bytes(recording())
    pysample("convert", "in.prof", "-o", "in.txt")

    def viewed(*options):
        text = pysample("convert", request.param, *options, "-fraw", "-o", "-").stdout
        return {";".join(stack.names): stack.count for stack in parse_collapsed(text)}

    return viewed


def test_focus_keeps_whole_stacks(stacks):
    assert stacks("--focus", "^work$") == {
        "main;work": 10,
        "main;work;{built-in method time.sleep}": 20,
    }
    both = {"main;MPI_Bcast;poll": 10, "gemm": 5}
    assert stacks("--focus", "libmpi|gem+") == both
    assert stacks("--focus", "libmpi", "--focus", "gemm") == both


def test_hide_gives_the_time_to_the_caller(stacks):
    assert stacks("--hide", "work|sleep|^lib") == {"main": 40, "[hidden]": 5}
    assert stacks("--focus", "MPI_", "--hide", "MPI_") == {"main;poll": 10}


def test_the_report_follows_and_the_recording_stays(pysample, report, tmp_path):
    (tmp_path / "in.prof").write_bytes(recording())
    functions = report("in.prof", "--focus", "work", "--hide", "sleep")["functions"]
    assert {row["function"]: row["total_s"] for row in functions} == {"main": 0.3, "work": 0.3}
    result = pysample("convert", "in.prof", "--hide", "work", "-o", "in.prof", check=False)
    assert "its recording would be lost" in result.stderr


def test_a_cprofile_file(run, pysample, python, script, tmp_path):
    source = "def kept(): sum(range(1000))\ndef other(): pass\nkept(); other()"
    run([python(), "-m", "cProfile", "-o", "in.prof", script(source)])
    result = pysample("convert", "in.prof", "--focus", "kept", "--hide", "sum", "-o", "out.prof")
    names = " ".join(name for _, _, name in pstats.Stats(str(tmp_path / "out.prof")).stats)
    assert "kept" in names and "other" not in names and "sum" not in names
    assert "estimated" in result.stderr


@pytest.mark.parametrize(
    ("pattern", "status", "message"),
    [("(", 2, "regular expression"), ("absent", 1, "no samples match --focus")],
)
def test_patterns_that_give_nothing(pysample, tmp_path, pattern, status, message):
    (tmp_path / "in.prof").write_bytes(recording())
    result = pysample("report", "in.prof", "--focus", pattern, check=False)
    assert result.returncode == status and message in result.stderr
