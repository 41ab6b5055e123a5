"""`diff`, on known samples and on real runs."""

import json
import re

import pytest

from support.recordings import RUNNING, recording
from support.tools import EXAMPLES, conda_tool


@pytest.fixture
def write(tmp_path):
    def write_run(name, solving, prefix="/usr", shift=0):
        main = (0, "<module>", f"{prefix}/{name}.py", "", 5 + shift, 1)
        solve = (0, "solve", f"{prefix}/lib/site-packages/pde/core.py", "", 9 + shift, 8 + shift)
        save = (0, "save", f"{prefix}/{name}.py", "", 2 + shift, 1 + shift)
        samples = [([main, solve], RUNNING)] * solving + [([main, save], RUNNING)] * (100 + shift)
        (tmp_path / f"{name}.prof").write_bytes(recording({"MainThread": samples}))
        return f"{name}.prof"

    return write_run


@pytest.fixture
def diff(pysample):
    return lambda *words: json.loads(pysample("diff", "--json", *words).stdout)


def clear_changes(result, part="self"):
    rows = [row for row in result["functions"] if row[part]["significant"]]
    return {row["function"]: row[part]["change_s"] for row in rows}


def test_functions_match_across_lines_and_paths(pysample, diff, write):
    runs = write("old", 300), write("new", 100, "/opt/env", shift=7)
    result = diff(*runs)
    assert clear_changes(result) == {"solve": -2} and len(result["functions"]) == 3
    assert result["wall"] == {"seconds": [4, 2.07], "change_s": -1.93, "significant": True}
    text = pysample("diff", *runs).stdout
    assert re.search(r"3.00 +1.00 +-2.00 +FASTER +solve", text) and "48% less time" in text
    assert re.search(r"\+0.07 +noise +save", text)


def test_fail_above(pysample, write):
    runs = write("old", 100), write("new", 140)
    assert pysample("diff", *runs, "--fail-above", 25).returncode == 0
    result = pysample("diff", *runs, "--fail-above", 15, check=False)
    assert result.returncode == 1 and "grew by 20.0%" in result.stderr


def test_a_sweep_has_a_column_for_each_run(pysample, write):
    text = pysample("diff", *(write(f"batch{size}", size) for size in (50, 150, 250))).stdout
    assert re.search(r"0.50 +1.50 +2.50 +solve", text) and "run 3: batch250.prof" in text


def test_the_page(pysample, browse, write, tmp_path):
    pysample("diff", write("old", 300), write("new", 100), "-o", "diff.html")
    seen = browse("diff.mjs", tmp_path / "diff.html")
    assert seen["problems"] == [] and "50% less time" in seen["title"]
    assert re.search(r"-2.00 s\s+faster\s+solve", seen["first"])
    red, _, blue = map(float, re.findall(r"[\d.]+", seen["colours"]["solve (core.py:8)"]))
    assert blue > red + 50


@pytest.mark.alone
def test_numba_against_numpy_and_numpy_against_itself(pysample, diff):
    def record(name, example):
        command = [conda_tool("mpich", "python"), EXAMPLES / example, "--points", 900]
        variables = {"OMP_NUM_THREADS": 1, "NUMBA_NUM_THREADS": 1}
        pysample("record", "-o", name, *command, "--rounds", 8, env=variables)
        return name

    numpy = record("numpy.prof", "pairwise_distance.py")
    result = diff(record("numba.prof", "pairwise_numba.py"), numpy)
    assert clear_changes(result, "total")["main"] < 0
    assert clear_changes(result, "total")["__main__::pairwise_distance::<parallel loop>"] < 0

    again = diff(numpy, record("again.prof", "pairwise_distance.py"))
    assert not [row for row in again["functions"] + again["categories"] if row["significant"]]
