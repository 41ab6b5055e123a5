"""The package in python/: profile, load and the cell magic."""

import html.parser
import pstats

import pandas
import pytest
from jupyter_client.manager import run_kernel

from support.processes import wait_until
from support.tools import ROOT

pytestmark = pytest.mark.usefixtures("package")


def functions(result):
    return {function["function"]: function["total_s"] for function in result["functions"]}


@pytest.mark.parametrize("version", ["3.8", "debian", "3.15"])
def test_only_the_block_is_profiled_even_if_it_raises(target, python, report, version):
    source = """
        import os, time, pysample

        def outside():
            time.sleep(0.2)

        def inside():
            time.sleep(0.3)
            raise KeyError

        outside()
        try:
            with pysample.profile("out.prof", rate=500) as run:
                with pysample.task("block"):
                    inside()
        except KeyError:
            outside()
            print(run.path.name, run.report().ranks[0].complete, run.report().tasks[0].name)
        try:
            os.wait()
        except ChildProcessError:
            print("no child is left")
    """
    result = target(source, python=python(version)).finish()
    assert (result.stdout, result.stderr) == ("out.prof True block\nno child is left\n", "")
    seen = report("out.prof")
    assert functions(seen)["inside"] == pytest.approx(0.3, abs=0.1)
    assert "outside" not in functions(seen) and len(seen["processes"]) == 1


def test_a_block_that_cannot_be_recorded_does_not_run(target):
    source = """
        import pysample
        try:
            with pysample.profile("/proc/out.prof"):
                print("ran")
        except pysample.Error as error:
            print(error)
    """
    printed = target(source).finish().stdout
    assert "/proc/out.prof" in printed and "ran\n" not in printed


def test_the_profile_survives_a_program_that_dies_in_the_block(target, report, tmp_path):
    source = """
        import os, time, pysample
        with pysample.profile("out.prof"):
            time.sleep(0.3)
            os._exit(0)
    """
    target(source).finish()
    wait_until(lambda: len(pstats.Stats(str(tmp_path / "out.prof")).stats) > 1, "a finished file")
    assert "<built-in method time.sleep>" in functions(report("out.prof"))


def test_failures_are_errors_even_if_sigchld_is_ignored(target):
    source = """
        import os, signal, time, pysample
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        with pysample.profile("out.prof") as run:
            time.sleep(0.1)
        report = run.report()
        assert report.to_pstats().total_tt > 0 and str(report)
        os.remove("out.prof")
        for action in run.report, report.to_pstats, report.__str__:
            try:
                action()
            except pysample.Error as error:
                print("out.prof" in str(error))
    """
    assert target(source).finish().stdout == "True\n" * 3


def test_one_object_entered_twice_makes_one_recording(target, report):
    source = """
        import os, time, pysample
        def inner(): time.sleep(0.2)
        def outer(): time.sleep(0.2)
        run = pysample.profile("out.prof")
        with run:
            with run:
                inner()
            outer()
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            print("no child is left")
    """
    result = target(source).finish()
    assert (result.stdout, result.stderr) == ("no child is left\n", "")
    assert {"inner", "outer"} <= functions(report("out.prof")).keys()


def test_each_rank_gets_its_file(run, script, mpi, report):
    source = """
        import time, pysample
        from mpi4py import MPI
        with pysample.profile("p/") as run:
            time.sleep(0.5 * MPI.COMM_WORLD.rank)
            MPI.COMM_WORLD.Barrier()
        assert run.report().ranks[0].rank == MPI.COMM_WORLD.rank
    """
    stack = mpi("openmpi4")
    run([*stack.mpiexec(2), stack.python, script(source)])
    result = report("p")
    assert [process["rank"] for process in result["processes"]] == [0, 1]
    assert result["mpi"][0]["call"] == "MPI_Barrier"


def test_load_gives_what_the_json_has(report, tmp_path, monkeypatch):
    job = ROOT / "tests/data/verdicts/moving_front"
    monkeypatch.syspath_prepend(ROOT / "python")
    import pysample

    loaded, truth = pysample.load(job), report(job)
    assert [each.kind for each in loaded.findings] == [each["kind"] for each in truth["findings"]]
    assert "straggler" in str(loaded) and loaded.mpi[0].call == "MPI_Bcast"
    assert list(pandas.DataFrame(loaded.ranks)["mpi_s"]) == [
        each["mpi_s"] for each in truth["processes"]
    ]
    assert pandas.DataFrame(loaded.rows())["self_s"].sum() == pytest.approx(
        loaded.to_pstats().total_tt, abs=0.05
    )
    assert [each.rank for each in pysample.load(job, options=["--rank=1"]).ranks] == [1]
    with pytest.raises(pysample.Error, match="missing"):
        pysample.load(tmp_path / "missing")


def test_each_record_has_the_keys_of_the_json(run, binary, script, mpi, tmp_path, monkeypatch):
    program = script("""
        import time
        from mpi4py import MPI
        import pysample
        world = MPI.COMM_WORLD
        with pysample.task("step"):
            held = bytearray(30_000_000)
            world.sendrecv(1, 1 - world.rank)
            for _ in range(30):
                time.sleep(0.1 if world.rank else 0)
            world.Barrier()
        """)
    stack = mpi("openmpi4")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    options = ["--mpi", "--memory", "-d", 2.5, "-o", "p/"]
    run([*stack.mpiexec(2), binary, "record", *options, stack.python, program])
    monkeypatch.syspath_prepend(ROOT / "python")
    import pysample

    loaded = pysample.load(tmp_path / "p")
    tables = {name for name, value in vars(loaded).items() if isinstance(value, list)}
    for table in sorted(tables - {"_words"}):
        key = {"ranks": "processes", "hotspots": "functions"}.get(table, table)
        rows = loaded.rows(table)
        assert rows, table
        assert rows == [
            {"self_samples": None} | row if key == "functions" else row for row in loaded.json[key]
        ]


class Frame(html.parser.HTMLParser):
    def handle_starttag(self, tag, attributes):
        self.page = dict(attributes)["srcdoc"]


def test_a_real_kernel_shows_the_report(browse, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cell = """%%pysample

import time
def crunch():  # <b id="injected">
    end = time.monotonic() + 0.5
    while time.monotonic() < end: sum(range(10000))
crunch()
answer = 6 * 7
answer"""
    with run_kernel(cwd=str(tmp_path)) as kernel:

        def execute(code):
            messages = []
            kernel.execute_interactive(code, timeout=60, output_hook=messages.append)
            return {message["msg_type"]: message["content"] for message in messages}

        assert "error" not in execute("%load_ext pysample")
        shown = execute(cell)
        execute("def earlier():\n    time.sleep(0.3)  # An earlier cell")
        execute("from __future__ import annotations")
        calling = execute("%%pysample\n  value: Unknown = 1\n  earlier(); crunch(); value;")
        assert execute("answer + 1")["execute_result"]["data"]["text/plain"] == "43"
        failed = execute("%%pysample\ntime.sleep(0.1)\n1 / 0")
        instant = execute("%%pysample\nanswer")
    assert shown["execute_result"]["data"]["text/plain"] == "42"
    assert failed["error"]["ename"] == "ZeroDivisionError" and "display_data" in failed
    assert "error" not in instant

    frame = Frame()
    frame.feed(shown["display_data"]["data"]["text/html"])
    (tmp_path / "page.html").write_text(frame.page, encoding="utf-8")
    seen = browse("report.mjs", tmp_path / "page.html")
    assert (seen["problems"], seen["injected"]) == ([], 0)
    own, *_, text = seen["source"][4]
    assert "sum(range" in text and own
    outermost = [box for box in seen["flame"] if box[2] == "20px"]
    assert "<module> (cell" in max(outermost, key=lambda box: box[1])[0]
    assert "# An earlier cell" in calling["display_data"]["data"]["text/html"]
    assert "def crunch" in calling["display_data"]["data"]["text/html"]
    assert not calling.keys() & {"error", "execute_result"}
