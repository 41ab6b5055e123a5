"""The record command: its files, its messages, and what it refuses."""

import pstats
import re
import signal
import time

import pytest

from support.collapsed import read_collapsed
from support.processes import wait_until
from support.terminal import Terminal

NAP = "import time\ndef nap(): time.sleep(0.3)\nnap()"
WAIT = "import sys\ndef wait(): print('ready', flush=True); sys.stdin.readline()\nwait()"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def functions_in(path):
    return {key[2] for key in pstats.Stats(str(path)).stats}


def test_it_ends_with_the_file_and_the_next_command(pysample, python, tmp_path):
    result = pysample("record", "--", python(), "-c", NAP)
    [name] = names_in(tmp_path)
    assert result.stdout == ""
    assert f"wrote {name} (" in result.stderr
    assert "nap" in functions_in(tmp_path / name)
    assert "nap" in pysample(*result.stderr.rpartition("next: pysample ")[2].split()).stdout


@pytest.mark.parametrize(
    ("options", "files"),
    [
        ("-o out.prof", ["out.prof"]),
        ("-o out", ["out"]),
        ("-o out.svg", ["out.svg"]),
        ("-oout.json -nis", ["out.json"]),
        ("--output=out.dat -f raw", ["out.dat"]),
        ("-o a.b.prof -f speedscope -f pstats", ["a.b.json", "a.b.prof"]),
        ("-o out -f flamegraph -f collapsed", ["out.svg", "out.txt"]),
    ],
)
def test_without_a_launcher_the_name_is_exact(pysample, python, tmp_path, options, files):
    pysample("record", *options.split(), python(), "-c", NAP)
    assert names_in(tmp_path) == files
    assert all(b"nap" in (tmp_path / name).read_bytes() for name in files)


def test_default_names_in_a_folder_never_replace_each_other(start, binary, python, tmp_path):
    command = [binary, "record", "-o", "new/deep/", "--", python(), "-c", NAP]
    for process in [start(command) for _ in range(3)]:
        process.finish()
    assert len(names_in(tmp_path / "new/deep")) == 3


def test_stdin_stdout_descriptors_and_status_are_the_programs(pysample, python, tmp_path):
    source = "import os, sys; os.write(int(sys.argv[1]), b'third'); print(input()); sys.exit(7)"
    with open(tmp_path / "third", "w") as third:
        command = ["record", "--", python(), "-c", source, third.fileno()]
        result = pysample(*command, input="first\n", pass_fds=[third.fileno()], check=False)
    assert (result.returncode, result.stdout) == (7, "first\n")
    assert (tmp_path / "third").read_text() == "third"


@pytest.mark.sanitized
def test_attaching_lasts_until_ctrl_c_and_leaves_the_program(start, binary, target, tmp_path):
    program = target(WAIT)
    assert program.read_line() == "ready"
    profiler = start([binary, "record", "-p", program.pid, "-o", "out.prof"])
    path = tmp_path / "out.prof"
    wait_until(lambda: path.exists() and path.stat().st_size > 400, "the first samples")
    profiler.send_signal(signal.SIGINT)
    assert "cut short" not in profiler.finish().stderr
    assert "wait" in functions_in(path)
    program.finish("\n")


def test_attaching_ends_with_the_program(start, binary, target, tmp_path):
    program = target(WAIT)
    assert program.read_line() == "ready"
    profiler = start([binary, "record", "-p", program.pid, "-o", "out.prof"])
    path = tmp_path / "out.prof"
    wait_until(lambda: path.exists() and path.stat().st_size > 400, "the first samples")
    program.send_line()
    profiler.finish()
    assert "wait" in functions_in(path)


def test_no_native_records_python_alone(pysample, python, tmp_path):
    pysample("record", "--no-native", "-o", "out.prof", "--", python(), "-c", NAP)
    pysample("convert", "out.prof", "-o", "out.txt")
    assert {stack.names[-1] for stack in read_collapsed(tmp_path / "out.txt").having("nap")} == {
        "nap"
    }


def test_progress_keeps_to_its_own_row_of_a_terminal(start, binary, python):
    with Terminal(
        start, [binary, "record", "-o", "out.prof", "--", python(), "-c", WAIT]
    ) as screen:
        screen.expect(r"\x1b\[1;23r\x1b\[24;1H\x1b\[2Kpysample: \d+ samples in")
        screen.type("\n")
        screen.expect(r"\x1b\[r.*next: pysample report out.prof")


def test_progress_when_attached(start, binary, target):
    program = target(WAIT)
    with Terminal(start, [binary, "record", "-p", program.pid]) as screen:
        screen.expect(r"Ctrl-C.*\rpysample: \d+ samples in")
        screen.type("\x03")
        screen.expect("next: pysample report")


def assert_one_message(result, status, *words):
    assert result.returncode == status
    assert result.stdout == ""
    assert re.fullmatch(r"pysample: [^\n]*\n", result.stderr), result.stderr
    assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 2, "--pid PID, or a command"),
        ("-p 1 -- true", 2, "not both"),
        ("-p x", 2, "process id"),
        ("-r 0 -- true", 2, "--rate"),
        ("-d soon -- true", 2, "--duration"),
        ("-f pdf -- true", 2, "unknown format"),
        ("-o - -- true", 2, "pysample convert"),
        ("--typo -- true", 2, "--typo"),
        ("-p 2147483647", 1, "no such process"),
        ("-- no-such-program", 127, "command not found"),
        ("-- /etc/passwd", 126, "name its interpreter"),
        ("-- true", 0, "ran no Python"),
        ("-o missing/out.prof -- echo started", 1, "create its folder"),
        ("-o /proc/out.prof -- echo started", 1, "cannot write /proc/out.prof"),
    ],
)
def test_mistakes_get_one_message(pysample, tmp_path, arguments, status, words):
    assert_one_message(pysample("record", *arguments.split(), check=False), status, words)
    assert names_in(tmp_path) == []


def test_a_failed_attach_keeps_an_earlier_file(pysample, start, tmp_path):
    (tmp_path / "out.prof").write_text("earlier")
    other = start(["sleep", "100"])
    result = pysample("record", "-p", other.pid, "-o", "out.prof", check=False)
    assert_one_message(result, 1, "(sleep) is not Python")
    assert (tmp_path / "out.prof").read_text() == "earlier"


@pytest.mark.parametrize(("name", "found"), [("2.7", "Python 2.7"), ("pypy", "PyPy")])
def test_an_unsupported_interpreter_is_named_and_runs(pysample, target, python, name, found):
    program = target("import sys\nprint('ready')\nsys.stdin.readline()", python=python(name))
    assert program.read_line() == "ready"
    assert_one_message(pysample("record", "-p", program.pid, check=False), 1, found, "3.6 to 3.15")
    result = pysample("record", "--", python(name), "-c", NAP + ";exit(3)", check=False)
    assert_one_message(result, 3, found)


def test_no_permission(as_ordinary_user, target):
    program = target("import ctypes\nctypes.CDLL(None).prctl(4, 0)  # not dumpable\n" + WAIT)
    assert program.read_line() == "ready"
    result = as_ordinary_user("record", "-p", program.pid).finish(check=False)
    assert_one_message(result, 1, f"no permission to read process {program.pid}", "sudo")


@pytest.mark.parametrize("output", ["program.py", "earlier.prof -f raw"])
def test_a_slip_in_the_output_destroys_nothing(pysample, script, python, tmp_path, output):
    program = script(NAP, "program.py")
    pysample("record", "-o", "earlier.prof", python(), program)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = pysample("record", "-o", *output.split(), python(), program, check=False)
    assert_one_message(result, 1, "will not overwrite")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_view_without_samples_is_told(pysample, python):
    result = pysample("record", "--thread", "nobody", python(), "-c", NAP)
    assert_one_message(result, 0, "no samples match", "The recording is kept")


def test_a_low_rate_invents_no_time(pysample, python, tmp_path):
    start = time.monotonic()
    pysample("record", "-r", 0.1, "-o", "out.prof", python(), "-c", NAP)
    assert pstats.Stats(str(tmp_path / "out.prof")).total_tt < time.monotonic() - start
