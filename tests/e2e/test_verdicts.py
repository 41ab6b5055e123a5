"""The scored suite of bench/verdicts/, live and stored, and the figures that findings rest on."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from support.mpi import MPI_STACKS
from support.tools import ROOT, system_tool

BENCH = ROOT / "bench"
STORED = ROOT / "tests/data/verdicts"
# By program: the seconds after start-up of reruns with its function halved, and without it.
RERUNS = json.loads((STORED / "reruns.json").read_text())
# test_findings.py has a live case of each other kind.
LIVE = "pickling small_messages slow_producer cache_lock"

SPIN = """
import time
def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
"""


@pytest.mark.alone
@pytest.mark.parametrize("name", LIVE.split())
def test_the_first_finding_is_right(run, binary, mpi, name):
    [program] = BENCH.glob(f"verdicts/*/{name}.py")
    stack = mpi("openmpi4")
    launcher = shlex.join(stack.mpiexec(1)[:-2])
    options = ["--binary", binary, "--python", stack.python, "--mpiexec", launcher]
    scored = run([sys.executable, BENCH / "verdicts.py", program, *options])
    assert scored.stdout.endswith("1 right, 0 silent, 0 wrong\n")


def truth_of(name):
    [program] = BENCH.glob(f"verdicts/*/{name}.py")
    return program, json.loads(program.read_text().splitlines()[0].removeprefix("# truth:"))


@pytest.mark.sanitized
def test_the_first_finding_of_each_stored_recording_is_right(run, binary):
    programs = [truth_of(path.name)[0] for path in STORED.iterdir() if path.is_dir()]
    options = ["--binary", binary, "--keep", STORED]
    scored = run([sys.executable, BENCH / "verdicts.py", *programs, *options])
    assert scored.stdout.endswith(f"{len(programs)} right, 0 silent, 0 wrong\n")


@pytest.mark.parametrize("name", RERUNS)
def test_a_prediction_is_close_to_the_rerun(report, name):
    truth = truth_of(name)[1]
    [job] = report(STORED / name)["jobs"]
    for factor, after_startup in zip((0.5, 0), RERUNS[name], strict=True):
        rerun = after_startup + job["startup_s"] / job["ranks"]
        result = report(STORED / name, "--what-if", f"{truth['function']}={factor}")
        what_if = result["what_if"]
        assert what_if["predicted_s"] == pytest.approx(rerun, abs=0.1 * what_if["wall_s"])
        assert what_if["low_s"] <= what_if["predicted_s"] <= what_if["high_s"]
    saving = result["findings"][0]["saving_s"]
    assert what_if["wall_s"] - saving == pytest.approx(rerun, abs=0.1 * what_if["wall_s"])
    critical = {row["function"]: row["critical_s"] for row in result["functions"]}
    assert critical[truth["function"]] > 0.2 * what_if["wall_s"]


def test_the_text_marks_a_busy_line_that_nothing_waits_for(pysample, report):
    folder, decoy = STORED / "busy_bystander", truth_of("busy_bystander")[1]["decoy"]
    [line] = [line for line in pysample("report", folder).stdout.splitlines() if " none " in line]
    assert decoy in line
    what_if = report(folder, "--what-if", f"{decoy}=0")["what_if"]
    assert what_if["predicted_s"] == pytest.approx(what_if["wall_s"], rel=0.02)
    assert "Hardly anything" in pysample("report", folder, "--what-if", f"{decoy}=0").stdout


def test_the_text_is_short_unless_all_tables_are_wanted(pysample):
    short, full = (pysample("report", STORED / "close_second", *o).stdout for o in ([], ["--full"]))
    assert "is then the slowest" in " ".join(short.split()) and "serialisation" in short
    for only_in_full in ("Waiting for a late rank, moving data", "MPI_Finalize"):
        assert only_in_full in full and only_in_full not in short
    assert "--full has all tables" in short
    assert " 2 worker " in pysample("report", STORED / "pool_tail").stdout


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("glaciers", "a name and a factor"),
        ("glaciers=-1", "a name and a factor"),
        ("glaciers=nan", "a name and a factor"),
        ("=0.5", "a name and a factor"),
        ("glacier=0.5", "no sample is in glacier"),
    ],
)
def test_a_bad_change_is_refused(pysample, change, words):
    result = pysample("report", STORED / "close_second", "--what-if", change, check=False)
    assert result.returncode != 0 and words in result.stderr


def test_a_wrappers_probe_does_not_head_the_report(pysample, script, python):
    work = script(SPIN + "spin(1)", "work.py")
    wrapper = f"{python()} -c 'import time; time.sleep(0.1)'; {python()} {work}; true"
    pysample("record", "-o", "out.prof", "--", "sh", "-c", wrapper)
    text = pysample("report", "out.prof").stdout.partition("\nTime\n")[2].partition("real ")[0]
    assert "work.py" in text and "sleep" not in text


POLLS = """
import time
from mpi4py import MPI
def polls(request):
    while not request.Test():
        time.sleep(0.05)
def pauses(end):
    while time.monotonic() < end:
        time.sleep(0.05)
pauses(time.monotonic() + 0.5)
if MPI.COMM_WORLD.rank == 1:
    time.sleep(0.5)
polls(MPI.COMM_WORLD.Ibarrier())
"""


@pytest.mark.parametrize("name", MPI_STACKS)
def test_only_the_sleep_of_a_loop_that_polls_is_mpi(run, binary, report, script, mpi, name):
    stack = mpi(name)
    run([*stack.mpiexec(2), binary, "record", "-o", "job/", stack.python, script(POLLS)])
    calls = {(row["call"], row["function"]) for row in report("job")["mpi"]}
    assert ("MPI_Test", "polls") in calls
    assert "pauses" not in [function for _, function in calls]


def test_a_method_named_test_is_no_mpi_without_mpi4py(pysample, report, script, python):
    program = script("""
        import time
        class Job:
            end = time.monotonic() + 0.5
            def Test(self):
                return time.monotonic() > self.end
        while not Job().Test():
            time.sleep(0.05)
    """)
    pysample("record", "-o", "out.prof", python(), program)
    assert report("out.prof")["mpi"] == []


@pytest.mark.alone
def test_a_compiled_child_is_work_and_a_sleeping_one_is_not(pysample, report, script, python):
    program = script("""
        import subprocess
        subprocess.run("timeout 1 sha256sum /dev/zero", shell=True)
        subprocess.run(["sleep", "1"])
    """)
    pysample("record", "-o", "out.prof", python(), program)
    result = report("out.prof")
    [job] = result["jobs"]
    assert job["native_s"] == pytest.approx(1, abs=0.3) == job["sleep_s"]
    assert "[program sha256sum]" in [row["function"] for row in result["functions"]]


@pytest.mark.alone
def test_starved_names_the_process_that_took_the_core(start, pysample, report, script, python):
    pin = [system_tool("taskset"), "-c", "0"]
    hog = start([*pin, system_tool("sha256sum"), "/dev/zero"])
    pysample("record", "-o", "out.prof", "--", *pin, python(), script(SPIN + "spin(2)"))
    [finding] = report("out.prof")["findings"]
    assert finding["kind"] == "starved" and f"sha256sum (process {hog.pid};" in finding["message"]


def test_hotspots_leave_out_idle_helpers_and_name_imports(pysample, report, script, python):
    program = script(
        SPIN
        + """
import multiprocessing
if __name__ == "__main__":
    import numpy
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.map(spin, [1])
"""
    )
    pysample("record", "-r", 500, "-o", "out.prof", python(), program)
    result = report("out.prof")
    own = {row["function"]: row["self_s"] - row["waiting_s"] for row in result["functions"]}
    assert own["[import numpy]"] > 0 and own["spin"] > 0
    # A sample can catch the helper as it starts. Its wait, which outlasts `spin`, must not count.
    total = {(Path(row["file"] or "").name, row["function"]): row for row in result["functions"]}
    helper = total.get(("resource_tracker.py", "main"), {"total_s": 0})
    assert helper["total_s"] < total[program.name, "spin"]["total_s"] / 2
    assert "io" not in [finding["kind"] for finding in result["findings"]]
