"""A quick part of the scored suite in bench/verdicts/, and the figures that findings rest on."""

import shlex
import sys
from pathlib import Path

import pytest

from support.mpi import MPI_STACKS
from support.tools import EXAMPLES, system_tool

BENCH = EXAMPLES.parent / "bench"
QUICK = "polling pickling mpi_io small_messages slow_producer healthy_collector"

SPIN = """
import time
def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
"""


@pytest.mark.alone
@pytest.mark.parametrize("name", QUICK.split())
def test_the_first_finding_is_right(run, binary, mpi, name):
    [program] = BENCH.glob(f"verdicts/*/{name}.py")
    stack = mpi("openmpi4")
    launcher = shlex.join(stack.mpiexec(1)[:-2])
    options = ["--binary", binary, "--python", stack.python, "--mpiexec", launcher]
    scored = run([sys.executable, BENCH / "verdicts.py", program, *options])
    assert scored.stdout.endswith("1 right, 0 silent, 0 wrong\n")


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
