"""The numbers of `report` against other clocks, and its text."""

import json
import re

import pytest

from support.mpi import MPI_STACKS
from support.recordings import RUNNING, recording
from support.terminal import Terminal
from support.tools import EXAMPLES, ROOT, require

TIMED = """
    import time
    from mpi4py import MPI
    comm, waited = MPI.COMM_WORLD, 0
    for _ in range(12):
        time.sleep(0.02 + 0.08 * comm.rank)
        start = MPI.Wtime()
        comm.Barrier()
        waited += MPI.Wtime() - start
    start = MPI.Wtime(), time.monotonic()
    rank = comm.rank
    MPI.Finalize()
    if rank == 0: print(waited + time.monotonic() - start[1])
"""
WORK = """
    import os, time
    end = time.process_time() + 1
    while time.process_time() < end: sum(range(2000))
    with open("data", "wb") as file: file.write(bytes(30_000_000))
    data = b"x" * (150 << 20)
"""


@pytest.mark.parametrize("name", MPI_STACKS)
def test_mpi_time_agrees_with_wtime(run, binary, report, mpi, script, name):
    stack = mpi(name)
    record = [binary, "record", "-r", 300, "-o", "p/", stack.python, script(TIMED)]
    waited = float(run([*stack.mpiexec(2), *record]).stdout)
    result = report("p")
    print(name, waited, result["processes"][0]["mpi_s"])
    assert result["processes"][0]["mpi_s"] == pytest.approx(waited, rel=0.1)
    top = result["mpi"][0]
    assert (top["call"], top["line"]) == ("MPI_Barrier", 7) and 0 in top["ranks"]


def test_cpu_time_and_peak_memory_agree_with_time(run, binary, report, script, python):
    # In front of pysample, which adds a little time of its own.
    gnu_time = require("/usr/bin/time", "scripts/install-packages test")
    record = [binary, "record", "-o", "out.prof", python(), script(WORK)]
    text = run([gnu_time, "-v", *record]).stderr
    user, system, peak = map(float, re.findall(r"(?:User t|System t|Maximum res).*: (.*)", text))
    result = report("out.prof")
    [process] = result["processes"]
    print(user + system, peak * 1024, process)
    cpu = process["user_s"] + process["system_s"] + result["jobs"][0]["profiler_cpu_s"]
    assert cpu == pytest.approx(user + system, rel=0.05)
    assert process["peak_rss_bytes"] == pytest.approx(peak * 1024, rel=0.05)
    assert process["written_bytes"] == pytest.approx(30e6, rel=0.01)
    assert process["complete"] and process["rank"] is None


def test_an_attach_counts_only_its_own_stretch(pysample, report, target):
    program = target(WORK + "    print('ready')\n    input()")
    assert program.read_line() == "ready"
    pysample("record", "-p", program.pid, "-d", 0.3, "-o", "out.prof")
    [process] = report("out.prof")["processes"]
    assert process["user_s"] < 0.1 and process["written_bytes"] < 100
    assert process["peak_rss_bytes"] > 150 << 20


@pytest.mark.sanitized
def test_children_and_exec_count_once(pysample, report, script, python):
    child = script(WORK + "    time.sleep(0.3)")
    parent = script(f"""
        import os, subprocess, sys
        subprocess.run([sys.executable, "{child}"])
        os.execv(sys.executable, [sys.executable, "{child}"])
    """)
    pysample("record", "-o", "out.prof", python(), parent)
    processes = report("out.prof")["processes"]
    assert [round(process["written_bytes"] / 30e6, 1) for process in processes] == [1, 1]
    assert all(1 <= process["user_s"] + process["system_s"] < 1.8 for process in processes)


def test_only_the_thread_variables_are_kept(pysample, report, python):
    variables = {"OMP_NUM_THREADS": 3, "API_TOKEN": "hunter2"}
    pysample("record", "-o", "out.prof", python(), "-c", "sum(range(10**7))", env=variables)
    result = report("out.prof")
    assert "OMP_NUM_THREADS=3" in result["processes"][0]["thread_variables"]
    assert "hunter2" not in json.dumps(result)


def test_known_samples(report, tmp_path):
    (tmp_path / "in.prof").write_bytes(recording(rank=3))
    result = report("in.prof")
    [process] = result["processes"]
    split = [process[f"{key}_s"] for key in ("wall", "python", "sleep", "mpi")]
    assert split == pytest.approx([0.4, 0.1, 0.2, 0.1])
    assert [(row["call"], row["line"], row["ranks"]) for row in result["mpi"]] == [
        ("MPI_Bcast", 2, [3])
    ]
    assert (result["lines"][0]["line"], result["lines"][0]["seconds"]) == (12, 0.2)
    assert report("in.prof", "--to", 0.105)["processes"][0]["wall_s"] == pytest.approx(0.1)


def test_many_ranks_fit_a_page(pysample, tmp_path):
    name = "very_" * 40 + "long\x1b[2J"
    for rank in range(200):
        threads = {"MainThread": [([(0, name, "x.py", "", 2, 1)], RUNNING)] * 3}
        (tmp_path / f"{rank}.prof").write_bytes(recording(threads, rank=rank))
    for form in [], ["--tree"], ["--bottom-up"]:
        text = pysample("report", ".", *form).stdout
        assert "\x1b" not in text and "very_very" in text
        assert max(map(len, text.splitlines())) <= 80 and text.count("\n") < 50


def test_the_trees(pysample, tmp_path):
    (tmp_path / "in.prof").write_bytes(recording())
    tree = pysample("report", "in.prof", "--tree").stdout
    assert re.search(r"0.400 s +89% main \(x.py:2\)\n +0.200 s +44% ├─ work \(x.py:12\)", tree)
    bottom_up = pysample("report", "in.prof", "--bottom-up").stdout
    assert re.search(r"0.100 s +22% MPI_Bcast.*\n +0.100 s +22% └─ main", bottom_up)


def test_a_cprofile_file_gets_the_table_of_functions(run, pysample, report, python):
    run(
        [python(), "-m", "cProfile", "-o", "in.prof", EXAMPLES / "sort_sum_sleep.py", "--rounds", 2]
    )
    text = pysample("report", "in.prof").stdout
    assert "{built-in method time.sleep}" in text and "need a recording" in text
    assert report("in.prof")["processes"] == []


def test_the_kept_recording(report):
    assert report(ROOT / "tests/data/version1.prof")["mpi"][0]["call"] == "MPI_Bcast"


def test_a_report_never_replaces_its_recording(pysample, tmp_path):
    (tmp_path / "in.prof").write_bytes(recording())
    assert "would be lost" in pysample("report", "in.prof", "-o", "in.prof", check=False).stderr


@pytest.mark.alone
def test_record_on_a_terminal_ends_with_the_short_form(start, binary, python):
    command = [binary, "record", python(), EXAMPLES / "gil_contention.py"]
    with Terminal(start, command) as screen:
        screen.expect("Findings.*gil.*Hotspots by line.*count_primes.*next: pysample report")
