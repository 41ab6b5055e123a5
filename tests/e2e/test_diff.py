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
    wall = {"seconds": [4, 2.07], "change_s": -1.93, "significant": True}
    assert result["wall"] == {**wall, "values": [4, 2.07], "change": -1.93}
    text = pysample("diff", *runs).stdout
    assert re.search(r"3.00 +1.00 +-2.00 +FASTER +solve", text) and "48% less time" in text
    assert re.search(r"\+0.07 +noise +save", text)
    assert re.search(r"1.00 +1.00 +0.00 +noise +save", pysample("diff", runs[0], runs[0]).stdout)


def compare(diff, tmp_path, *runs):
    """Each run maps (function, file, first line) to its samples."""
    for number, run in enumerate(runs):
        samples = [
            ([(0, name, file, "", line, line)], RUNNING)
            for (name, file, line), count in run.items()
            for _ in range(count)
        ]
        (tmp_path / f"{number}.prof").write_bytes(recording({"MainThread": samples}))
    rows = diff("0.prof", "1.prof")["functions"]
    return sorted(row["self"]["seconds"] for row in rows)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("f", "/src/pkg/core.py", 1), ("f", "/venv/site-packages/pkg/core.py", 9)),
        (("f", "/python3-port/app/core.py", 1), ("f", "core.py", 1)),
        (("f", "/lib/python3.9/json/__init__.py", 1), ("f", "/python3.13/json/__init__.py", 1)),
        (("forward", "/x.py", 3), ("Net.forward", "/x.py", 3)),
    ],
)
def test_one_function_is_one_row(diff, tmp_path, old, new):
    assert compare(diff, tmp_path, {old: 10}, {new: 20}) == [[0.1, 0.2]]


@pytest.mark.parametrize("other", [("run", "b/utils.py", 1), ("run", "a/utils.py", 7)])
def test_namesakes_stay_apart(diff, tmp_path, other):
    def run(folder, shift, counts):
        places = [("run", "a/utils.py", 1), other]
        moved = [(name, f"{folder}/{file}", line + shift) for name, file, line in places]
        return dict(zip(moved, counts, strict=True))

    runs = run("/old", 0, [150, 10]), run("/new", 6, [10, 150])
    assert compare(diff, tmp_path, *runs) == [[0.1, 1.5], [1.5, 0.1]]


def test_a_module_whose_import_was_sampled_once_is_the_same_file(diff, tmp_path):
    test, module = ("test", "/x.py", 4), ("<module>", "/x.py", 1)
    assert compare(diff, tmp_path, {test: 60}, {test: 60, module: 1}) == [[0, 0.01], [0.6, 0.6]]


def test_runs_that_do_not_compare_plainly(pysample, write, python):
    for _ in range(2):
        pysample("record", "-o", "both/", "--", python(), "-c", "import time; time.sleep(0.1)")
    run = write("one", 100)
    assert "holds 2 runs" in pysample("diff", run, "both").stderr
    pysample("convert", run, "-o", "plain.txt")
    result = pysample("diff", run, "plain.txt", "--fail-above", 10, check=False)
    assert result.returncode != 0 and "runs of one kind" in result.stderr


def test_fail_above(pysample, write):
    runs = write("old", 100), write("new", 140)
    assert pysample("diff", *runs, "--fail-above", 25).returncode == 0
    result = pysample("diff", *runs, "--fail-above", 15, check=False)
    assert result.returncode == 1 and "grew by 20.0%" in result.stderr


def test_a_sweep_has_a_column_for_each_run(pysample, write):
    text = pysample("diff", *(write(f"batch{size}", size) for size in (50, 150, 250))).stdout
    assert re.search(r"0.50 +1.50 +2.50 +solve", text) and "run 3: batch250.prof" in text


@pytest.mark.sanitized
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
