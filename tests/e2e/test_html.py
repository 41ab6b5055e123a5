"""The report's page, in Chromium."""

import os
import re

import pytest

from support.recordings import RUNNING, recording
from support.tools import EXAMPLES


@pytest.fixture
def page(pysample, browse, tmp_path):
    def open_page(*arguments):
        pysample("report", *arguments, "-o", "report.html")
        seen = browse("report.mjs", tmp_path / "report.html")
        assert seen["problems"] == [] and seen["injected"] == 0
        return seen

    return open_page


def number(text):
    return float(re.search(r"[\d.]+", text)[0])


def assert_same_calls(rows, result, margin=0.006):
    call = result["mpi"][0]
    assert rows[0][6] == call["call"]
    assert number(rows[0][0]) == pytest.approx(call["seconds"], abs=margin)


@pytest.mark.alone
def test_every_view_of_16_ranks_agrees_with_the_json(pysample, report, page, mpi):
    stack = mpi("openmpi4")
    program = [EXAMPLES / "slow_rank.py", "--slow-rank", 2, "--steps", 10, "--passes", 3000]
    # The budget would leave a job this short too few samples to tell its two calls apart.
    pysample("record", "-r", 100, "-o", "p/", "--", *stack.mpiexec(16), stack.python, *program)
    seen, truth = page("p"), report("p")

    assert truth["findings"][0]["message"] in seen["text"]
    for function in truth["functions"][:5]:
        name = function["function"].replace("<built-in", "{built-in")[:12]
        shown = [[number(r[0]), number(r[-2])] for r in seen["functions"] if r[-1].startswith(name)]
        assert pytest.approx([function["self_s"], function["total_s"]], abs=0.006) in shown
    assert seen["byTotal"][0][-1].startswith("<module>") and "Callers" in seen["detail"]

    top = truth["mpi"][0]
    assert_same_calls(seen["mpi"], truth)
    expected = [len(top["ranks"]), top["min_s"], top["mean_s"], top["max_s"]]
    assert list(map(number, seen["mpi"][0][1:5])) == pytest.approx(expected, abs=0.006)

    whole = sum(function["self_s"] for function in truth["functions"])
    hottest = truth["functions"][0]
    in_mpi = sum(call["seconds"] for call in truth["mpi"])
    matched = number(seen["matched"].partition(",")[2])
    assert matched == pytest.approx(100 * in_mpi / whole, abs=0.6)
    label, width, _ = max((box for box in seen["inverted"][1:]), key=lambda box: box[1])
    assert label.startswith(hottest["function"])
    assert width == pytest.approx(100 * hottest["self_s"] / whole, abs=0.1)
    assert [box[1] for box in seen["zoomed"][:3]] == [100, 100, 100]
    assert not [box for box in seen["withoutNative"] if "MPI_" in box[0]]
    assert f"{hottest['self_s']:.2f} s" in seen["bottomUp"]

    line = truth["lines"][0]
    [(own, *_, text)] = [row for row in seen["source"] if row[-2:-1] == [str(line["line"])]]
    assert number(own) == pytest.approx(line["seconds"], abs=0.006) and "comm." in text

    assert seen["firstRank"]["ranks"] == "0"
    assert_same_calls(seen["firstRank"]["mpi"], report("p", "--rank", 0))
    first = truth["processes"][0]
    share = number(seen["firstRank"]["legend"].partition("MPI")[2])
    assert share == pytest.approx(100 * first["mpi_s"] / first["wall_s"], abs=1)
    span = seen["range"]
    part = report("p", "--from", span["from"], "--to", span["to"])
    assert_same_calls(span["mpi"], part, margin=16 * 0.04)
    assert seen["split"][0][4] == top["call"] and "rank 2 in refine" in seen["chains"][0]
    assert seen["finding"]["ranks"] == "2" and seen["finding"]["from"] > 0
    assert "math.sqrt" in seen["finding"]["line"]
    assert len(set(seen["themes"])) == 2


@pytest.mark.sanitized
def test_hostile_names_and_sources_stay_text(page, tmp_path):
    text = '</script><b id="injected"><!--<script>'
    source = tmp_path / '<b id="injected">.py'
    source.write_bytes(b"\xef\xbb\xbf# caf\xe9\r\n" + text.encode() + b"\r\n")
    stack = [(0, text, str(source), "", 2, 1), (1, text, "", text, 0, 0)]
    (tmp_path / "in.prof").write_bytes(recording({text: [(stack, RUNNING)] * 3}))
    seen = page("in.prof")
    assert [row[-1] for row in seen["source"][:2]] == ["# caf\\xe9", text]
    assert "has changed since" in seen["sourceText"] and text in seen["flame"][1][0]


def test_sources_that_are_missing_or_unwanted(pysample, script, python, tmp_path):
    program = script("import time\ntime.sleep(0.1)  # secret")
    os.utime(program, (0, 0))
    pysample("record", "-o", "out.prof", python(), program)

    def text(*options):
        pysample("report", "out.prof", "-o", "report.html", *options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    assert "secret" in text() and "has changed" not in text()
    assert "secret" not in text("--no-source")
    program.unlink()
    assert "was missing" in text()


def test_a_cprofile_file_gets_the_views_that_it_supports(run, page, python):
    run(
        [python(), "-m", "cProfile", "-o", "in.prof", EXAMPLES / "sort_sum_sleep.py", "--rounds", 2]
    )
    seen = page("in.prof")
    assert seen["tabs"] == ["Flame graph", "Functions", "Bottom-up", "Source"]
    assert "stacks are estimated" in seen["text"] and "Timeline" not in seen["text"]
    assert "{built-in method time.sleep}" in [row[3] for row in seen["functions"]]


def test_the_svg_and_the_page_order_search_and_hide_frames_alike(pysample, browse, tmp_path):
    main = (0, "main", "/app/x.py", "", 2, 1)
    step10, step2 = (0, "step10", "/app/x.py", "", 11, 10), (0, "step2", "/lib/y.py", "", 21, 20)
    gemm, cut = (1, "gemm", "g.c", "libblas.so", 7, 0), (1, "[native stack cut]", "", "", 0, 0)
    stacks = [[main, step10, gemm]] * 2 + [[main, step10, cut]] * 2 + [[main, step2]] * 3
    samples = [(stack, RUNNING) for stack in stacks]
    (tmp_path / "in.prof").write_bytes(recording({"MainThread": samples}))
    pysample("flame", "in.prof")
    pysample("report", "in.prof", "-o", "report.html")
    python = ["all", "main (x.py:2)", "step2 (y.py:21)", "step10 (x.py:11)"]
    found = {
        r"^STEP\d ": ["step2 (y.py:21)"],
        "/lib/": ["step2 (y.py:21)"],
        "(x.py:11": ["step10 (x.py:11)"],
        "libblas": ["gemm (g.c:7)"],
    }
    seen = browse("flame_parity.mjs", tmp_path / "flame.svg", tmp_path / "report.html", *found)
    expected = {"boxes": [*python, "[native stack cut]", "gemm (g.c:7)"], "found": found}
    assert (seen["svg"], seen["page"], seen["problems"]) == (expected, expected, [])
    assert seen["withoutNative"] == python
    collapsed = pysample("convert", "in.prof", "--no-native", "-f", "collapsed", "-o", "-").stdout
    assert "gemm" not in collapsed and "cut" not in collapsed
