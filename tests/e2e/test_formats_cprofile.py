"""Plain cProfile files as input, and our pstats files on other Pythons."""

import marshal
import pstats

import pytest

from support.collapsed import parse_collapsed
from support.interpreters import CPYTHONS
from support.tools import ROOT

PROGRAM = """
    import json, time

    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)

    CONSTANTS = 10**200, 2j, "x"[1:], 1 in {1, 2}

    def wait():
        time.sleep(0.05)

    def main():
        fib(12)
        wait()

    main()
"""


@pytest.fixture
def profile_with(run, script, python, tmp_path):
    def make(version="debian", module="cProfile", name="plain.prof"):
        run([python(version), "-m", module, "-o", name, script(PROGRAM, "program.py")])
        return tmp_path / name

    return make


@pytest.mark.parametrize("module", ["cProfile", "profile"])
@pytest.mark.parametrize("version", ["2.7", "debian", *CPYTHONS])
def test_the_tree_is_estimated_and_says_so(pysample, profile_with, tmp_path, version, module):
    path = profile_with(version, module)
    result = pysample("convert", path, "-o", "out", "-fraw", "-fflamegraph", "-fspeedscope")
    stacks = parse_collapsed((tmp_path / "out.txt").read_text())
    assert stacks.having("<module>", "main", "fib").samples > 0
    assert "estimated" in result.stderr and "microseconds" in result.stderr
    assert "stacks are estimated" in (tmp_path / "out.svg").read_text(encoding="utf-8")
    assert "estimated" in (tmp_path / "out.json").read_text()


def test_the_estimate_keeps_the_total(pysample, profile_with):
    path = profile_with()
    stacks = parse_collapsed(pysample("convert", path, "-f", "raw", "-o", "-").stdout)
    assert stacks.samples == pytest.approx(pstats.Stats(str(path)).total_tt * 1e6, abs=len(stacks))
    assert stacks.having("main", "wait", "{built-in method time.sleep}").samples >= 49_000


def test_pstats_to_pstats_is_exact(pysample, profile_with, tmp_path):
    paths = [str(profile_with(name=name)) for name in ("a.prof", "b.prof")]
    for inputs in (paths[:1], paths):
        assert "estimated" not in pysample("convert", *inputs, "-o", "out.prof").stderr
        assert pstats.Stats(str(tmp_path / "out.prof")).stats == pstats.Stats(*inputs).stats


def test_a_merge_by_dump_stats(pysample, profile_with, tmp_path):
    merged = pstats.Stats(*(str(profile_with(name=name)) for name in ("a.prof", "b.prof")))
    merged.strip_dirs().dump_stats(tmp_path / "merged.prof")
    pysample("convert", "merged.prof", "-o", "out.prof")
    assert pstats.Stats(str(tmp_path / "out.prof")).stats == merged.stats


def test_a_sampled_file_of_python_3_15(pysample, tmp_path):
    main, work = ("x.py", 2, "main"), ("x.py", 9, "work")
    stats = {main: (0, 4, 0.0, 4.0, {}), work: (4, 4, 4.0, 4.0, {main: 4}), ("__sampled__",): True}
    (tmp_path / "in.prof").write_bytes(marshal.dumps(stats))
    result = pysample("convert", "in.prof", "-f", "raw", "-o", "-")
    assert result.stdout == "main (x.py:2);work (x.py:9) 4000000\n"


def test_what_a_plain_file_cannot_give(pysample, profile_with):
    path = profile_with()
    assert "leave out" in pysample("flame", path, "--cpu", check=False).stderr
    assert "one of the inputs" in pysample("flame", path, "-o", path, check=False).stderr
    path.write_bytes(path.read_bytes()[:-9])
    assert "cut off" in pysample("flame", path, check=False).stderr


@pytest.mark.parametrize("version", ["2.7", "3.6", "3.15"])
def test_other_pythons_print_our_pstats(pysample, run, python, version):
    pysample("convert", ROOT / "tests/data/version1.prof", "-o", "out.prof")
    source = (
        "import pstats; pstats.Stats('out.prof').sort_stats('time').print_stats().print_callers()"
    )
    output = run([python(version), "-c", source]).stdout
    assert "libmpi.so.40:0(MPI_Bcast)" in output and "{built-in method time.sleep}" in output
