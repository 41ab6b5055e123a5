"""Time in compiled code whose frames could not be read is never taken for work."""

import pytest

from support.tools import system_tool
from support.without_perf import without_perf

pytestmark = pytest.mark.alone

# Rank 1 does nothing but wait, so the true parallel efficiency is about 50%.
JOB = """
    import ctypes, time
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    handle = ctypes.c_void_p(MPI._handleof(comm))
    solver, barrier = ctypes.CDLL("./libsolver.so"), ctypes.CDLL(MPI.__file__).MPI_Barrier

    def prepare():
        if comm.rank == 0: time.sleep(0.001)

    comm.Barrier()
    for _ in range(400):
        prepare(); {wait}
        prepare(); {wait}
        prepare(); {wait}
    comm.Barrier()
"""
WAITING_LINES = {13, 14, 15}
# Without perf events, a running thread can be read only at the kernel's own ticks, which are rarer
# than these. By the next of them, it has mostly gone on to another line.
FAST = ["-r", 2500]


@pytest.fixture
def job_of(run, binary, report, mpi, script):
    source = script("int norm(int (*barrier)(void*), void* comm) { return barrier(comm); }", "a.c")
    run([system_tool("cc"), "-shared", "-fPIC", source, "-o", "libsolver.so"])

    def record_job(wait, *options):
        stack = mpi("openmpi4")
        recorder = [*without_perf(), binary, "record", "-o", "job/", *options, "--"]
        run([*stack.mpiexec(2), *recorder, stack.python, script(JOB.format(wait=wait))])
        return report("job")

    return record_job


def test_a_hidden_wait_makes_the_efficiency_a_range(job_of, pysample):
    result = job_of("solver.norm(barrier, handle)", *FAST)
    (job,) = result["jobs"]
    efficiency = job["efficiency"]
    assert efficiency["parallel"] is None
    assert efficiency["parallel_low"] < 0.6 < efficiency["parallel_high"]
    assert job["unknown_s"] > job["native_s"]
    assert {line["line"] for line in result["lines"] if line["unknown_s"] > 0} >= WAITING_LINES
    (note,) = job["blind_spots"]
    assert "waits in MPI" in note and "--mpi" in note and "default rate" in note

    bounds = [f"{100 * efficiency[key]:.0f}" for key in ("parallel_low", "parallel_high")]
    text = " ".join(pysample("report", "job").stdout.split())
    assert note in text and "start-up unknown CPU" in text
    assert "parallel efficiency {}-{}% =".format(*bounds) in text
    assert "{}-{}%".format(*bounds) in pysample("diff", "job", "job").stdout


@pytest.mark.parametrize("option", ["--nonblocking", "--no-native"])
def test_python_frames_alone_show_no_false_efficiency(job_of, option):
    wait = "solver.norm(barrier, handle); prepare(); comm.Barrier()"
    efficiency = job_of(wait, option)["jobs"][0]["efficiency"]
    assert efficiency["parallel"] is None and efficiency["parallel_low"] < 0.6


def test_a_wait_in_mpi4py_needs_no_native_frames(job_of):
    result = job_of("comm.Barrier()", *FAST)
    (straggler,) = (finding for finding in result["findings"] if finding["kind"] == "straggler")
    assert (straggler["ranks"], straggler["function"]) == ([0], "prepare")
    assert {row["line"] for row in result["mpi"] if row["call"] == "MPI_Barrier"} >= WAITING_LINES
