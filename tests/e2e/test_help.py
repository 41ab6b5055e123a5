"""Help, the man page, completion, colour, and what a build says of a missing library."""

import re
import shlex

import pytest

from support.tools import ROOT, system_tool

COMMANDS = ["record", "report", "dump", "top", "sweep", "diff", "flame", "convert"]


def test_help_and_version(pysample):
    assert pysample("--version").stdout.startswith("pysample 0.")
    assert "mpiexec" in pysample("--help").stdout
    assert "--by-rank" in pysample("flame", "--help").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_examples(pysample, command):
    assert f"pysample {command} " in pysample(command, "--help").stdout.partition("Examples:")[2]


def test_the_man_page_has_every_command_and_only_real_options(pysample, run):
    page = run([system_tool("man"), "--warnings", "--encoding=ascii", ROOT / "docs/pysample.1"])
    assert page.stderr == "" and all(f"pysample {name}" in page.stdout for name in COMMANDS)
    helps = "".join(pysample(name, "--help").stdout for name in COMMANDS)
    assert set(re.findall(r"--[a-z-]+", page.stdout)) <= set(re.findall(r"--[a-z-]+", helps))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", "record report"),
        ("record --no-s", "--no-subprocesses"),
        ("record --pi", "--pid"),
        ("convert -f p", "pstats pprof"),
        ("record -- python --no-s", ""),
    ],
)
def test_completion(run, binary, typed, offered):
    program = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                 _pysample; echo "${COMPREPLY[*]}" """
    command = ["bash", "-c", program, ROOT / "scripts/completion.bash", binary, *typed.split()]
    assert run(command).stdout.strip() == offered


@pytest.mark.parametrize("value", ["", "1"])
def test_no_color(run, binary, value):
    words = shlex.join([str(binary), "report", str(ROOT / "tests/data/version1.prof")])
    shown = run(["script", "-qec", f"stty cols 90; NO_COLOR={value} {words}", "/dev/null"]).stdout
    assert ("\x1b[" in shown) == (value == "")


def test_a_build_names_the_missing_package(run):
    command = ["cmake", "-S", ROOT, "-B", "build", "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON"]
    result = run(command, check=False)
    assert result.returncode != 0 and "libfmt-dev" in result.stderr
