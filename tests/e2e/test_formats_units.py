"""Other tools' files come out in their own units, and never in invented seconds."""

import json
import pstats
import re

import pytest

from support.collapsed import parse_collapsed
from support.recordings import recording
from support.tools import conda_tool, venv_tool

AUSTIN = """\
# austin: 3.7.0
# interval: 1000
# mode: wall

P7;T0:7;app.py:<module>:9;app.py:solve:4 1500000
P7;T0:8;app.py:<module>:10;app.py:save:7 500000

# duration: 2000000
"""
TACHYON = "tid:7;app.py:<module>:9;app.py:solve:4 1500\ntid:8;app.py:<module>:9;app.py:save:7 500\n"
# It prints how long its work took, so that no test depends on the machine's speed.
SPIN = """
    import time
    def work():
        end = time.monotonic() + 0.5
        while time.monotonic() < end: pass
    start = time.monotonic()
    work()
    print("took", time.monotonic() - start, flush=True)
"""


@pytest.fixture
def saved(tmp_path):
    def save(content, name="in.txt"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    return save


def self_seconds(result):
    return {row["function"]: row["self_s"] for row in result["functions"]}


def speedscope(*profiles):
    frames = [
        {"name": "main", "file": "app.py", "line": 2},
        {"name": "solve", "file": "app.py", "line": 9},
        {"name": "dgemm", "file": "libblas.so", "line": None},
    ]
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": frames},
        "profiles": [{"name": "worker", **profile} for profile in profiles],
    }


def sampled(unit="milliseconds", samples=([0], [0, 1, 2]), weights=(250, 750)):
    return {"type": "sampled", "unit": unit, "samples": samples, "weights": weights}


@pytest.mark.parametrize(
    "text",
    [
        AUSTIN,
        "\ufeff" + AUSTIN.replace("\n", "\r\n"),
        re.sub("#.*", "", AUSTIN),
        re.sub(r"(:\d \d+)", r"\1,0,-64", AUSTIN).replace("wall", "full"),
    ],
)
def test_austin_counts_microseconds(report, saved, text):
    assert self_seconds(report(saved(text))) == {"solve": 1.5, "save": 0.5, "<module>": 0}


@pytest.mark.parametrize(("text", "thread"), [(AUSTIN, "thread 0:8"), (TACHYON, "thread 8")])
def test_threads_are_shown_only_on_request(pysample, saved, text, thread):
    convert = ["convert", saved(text), "-fraw", "-o", "-"]
    assert pysample(*convert).stdout.startswith("<module> (app.py:")
    assert f"{thread};<module>" in pysample(*convert, "-t").stdout


@pytest.mark.parametrize(
    ("text", "remedy"),
    [(AUSTIN.replace("wall", "memory"), "without -m"), ("MOJ\x03\x01austin\0", "mojo2austin")],
)
def test_what_austin_writes_besides(pysample, saved, text, remedy):
    result = pysample("report", saved(text), check=False)
    assert result.returncode == 1 and remedy in result.stderr


def test_counts_without_a_rate_stay_counts(pysample, report, saved, tmp_path):
    solve = report(saved(TACHYON))["functions"][0]
    assert (solve["self_s"], solve["total_s"], solve["self_samples"]) == (None, None, 1500)
    for options in [], ["--tree"], ["--bottom-up"]:
        result = pysample("report", "in.txt", *options)
        assert (
            "samples" in result.stdout and "1500" in result.stdout and "15.0" not in result.stdout
        )
        assert "--rate" in result.stderr and "10 ms" not in result.stderr
    assert "\n1500 samples, 75.00%" in pysample("flame", "in.txt", "-o", "-").stdout
    pysample("convert", "in.txt", "-o", "out.json")
    [profile] = json.loads((tmp_path / "out.json").read_text())["profiles"]
    assert (profile["unit"], sorted(profile["weights"])) == ("none", [500, 1500])


def test_a_rate_gives_them_seconds(pysample, report, saved, tmp_path):
    assert self_seconds(report(saved(TACHYON), "--rate", 1000))["solve"] == 1.5
    assert self_seconds(report(saved(AUSTIN, "austin.txt"), "--rate", 7))["solve"] == 1.5
    assert "10 ms" in pysample("convert", "in.txt", "-o", "out.prof").stderr
    assert "10 ms" not in pysample("convert", "in.txt", "-r", 1000, "-o", "out.prof").stderr
    assert pstats.Stats(str(tmp_path / "out.prof")).total_tt == pytest.approx(2)
    assert "10 ms" in pysample("report", "in.txt", "austin.txt").stderr
    assert "such as 100" in pysample("report", "in.txt", "--rate", 0, check=False).stderr


def test_diff_compares_only_what_is_known(pysample, saved):
    austin, tachyon = saved(AUSTIN, "austin.txt"), saved(TACHYON)
    slow = saved(TACHYON.replace("00\n", "0\n"), "slow.txt")

    def diff(*arguments):
        return json.loads(pysample("diff", "--json", *arguments).stdout)

    shares = diff(austin, tachyon)
    assert shares["unit"] == "percent" and shares["wall"]["change_s"] is None
    assert not any(function["significant"] for function in shares["functions"])
    assert "2000 samples against 200" in diff(slow, tachyon)["verdict"]
    assert "SLOWER" not in pysample("diff", slow, tachyon).stdout
    assert "about as long" in diff(austin, tachyon, "--rate", 1000)["verdict"]
    assert "about as long" in diff(slow, tachyon, "-r", 100, "-r", 1000)["verdict"]
    assert pysample("diff", slow, tachyon, "--fail-above", 50, check=False).returncode == 1
    assert "--rate" in pysample("diff", austin, tachyon, "--fail-above", 5, check=False).stderr


def test_the_pages_show_samples(pysample, browse, saved, tmp_path):
    pysample("report", saved(TACHYON), "-o", "report.html")
    seen = browse("report.mjs", tmp_path / "report.html")
    assert seen["problems"] == [] and seen["functions"][0][0] == "1500 samples"
    pysample("diff", "in.txt", saved(TACHYON.replace("1500", "100"), "new.txt"), "-o", "diff.html")
    seen = browse("diff.mjs", tmp_path / "diff.html")
    assert seen["problems"] == [] and re.search(r"-1400 samples\s+less\s+solve", seen["first"])


def test_two_counts_on_every_line(pysample, saved):
    result = pysample("convert", saved("a;b 6 3\na;c 4 5\n"), "-fraw", "-o", "-")
    assert result.stdout == "a;b 3\na;c 5\n" and "using the second" in result.stderr
    text = "a;c 5\na;worker 6 3\n"
    assert pysample("convert", saved(text), "-fraw", "-o", "-").stdout == text


def test_a_name_that_grows_by_its_escapes(pysample, tmp_path):
    frame = (0, ";" * 60_000, "x.py", "", 2, 1)
    (tmp_path / "in.prof").write_bytes(recording({"main": [([frame], 0)] * 3}))
    pysample("convert", "in.prof", "-o", "out.txt")
    again = pysample("convert", "out.txt", "-fraw", "-o", "-").stdout
    assert len(again) > 200_000 and again == (tmp_path / "out.txt").read_text()


@pytest.mark.sanitized
def test_speedscope_sampled_and_evented(pysample, report, saved):
    events = [("O", 0, 0), ("O", 1, 1), ("C", 1, 3), ("C", 0, 3.5)]
    evented = {
        "type": "evented",
        "unit": "seconds",
        "events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events],
    }
    name = saved("\ufeff\r\n" + json.dumps(speedscope(sampled(), evented), indent=1), "in.json")
    assert self_seconds(report(name)) == {"main": 1.75, "solve": 2, "dgemm": 0.75}
    result = pysample("convert", name, "-t", "--no-native", "-fraw", "-o", "-")
    assert "worker;main (app.py:2) 1750000\n" in result.stdout and "microseconds" in result.stderr
    assert report(saved(speedscope(sampled("none"))))["functions"][0]["self_samples"] == 750


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(speedscope(sampled()))[:-20], "cut or malformed"),
        (speedscope(sampled("bytes")), "not time"),
        (speedscope(sampled(samples=[[0], [3]])), "not listed"),
        (speedscope(sampled(weights=[1])), "differ in number"),
        (speedscope(sampled(weights=[1, -1])), "negative"),
        (speedscope(sampled(weights=[1, "x"])), "wrong type"),
    ],
)
def test_bad_speedscope(pysample, saved, content, message):
    result = pysample("report", saved(content, "in.json"), check=False)
    assert result.returncode == 1 and message in result.stderr


def test_our_own_speedscope_comes_back_and_never_counts_twice(pysample, report, tmp_path):
    (tmp_path / "in.prof").write_bytes(recording())
    pysample("convert", "in.prof", "-o", "out.json")
    pysample("convert", "in.prof", "-o", "out.txt")
    expected = parse_collapsed((tmp_path / "out.txt").read_text())
    again = parse_collapsed(pysample("convert", "out.json", "-fraw", "-o", "-").stdout)
    assert [(stack.names, stack.count) for stack in again] == [
        (stack.names, stack.count * 10_000) for stack in expected
    ]
    assert report(".") == report("./in.prof")
    pysample("convert", ".", "-o", "out.json")


@pytest.mark.parametrize("tool", ["austin", "py-spy", "pyinstrument"])
def test_the_real_tools(run, report, script, python, tool):
    options = {
        "austin": ["-i", 2000, "-o", "in", python()],
        "py-spy": ["record", "-f", "speedscope", "-o", "in", "--", python()],
        "pyinstrument": ["-r", "speedscope", "-o", "in"],
    }[tool]
    program = conda_tool("austin3", tool) if tool == "austin" else venv_tool(tool)
    output = run([program, *options, script(SPIN)], check=False).stdout
    took = float(re.search(r"took ([\d.]+)", output)[1])
    [work] = [row for row in report("in")["functions"] if row["function"] == "work"]
    # A tool misses samples on a busy machine. A wrong unit would be off by ten times or more.
    assert took / 5 < work["total_s"] < took * 5 and work["file"].endswith(".py")
