"""However a job ends, each rank's profile is there."""

import os
import pstats
import signal

import pytest

from support.collapsed import read_collapsed
from support.mpi import MPI_STACKS

# `last_second` begins more than a second before the end, so it must be in the file.
JOB = """
    import sys, time
    from mpi4py import MPI
    comm = MPI.COMM_WORLD
    def last_second():
        time.sleep(1.1)
        comm.Barrier()
    last_second()
    if comm.rank == 0:
        print("ready", flush=True)
        if sys.argv[1] == "abort":
            comm.Abort(3)
    comm.recv()
"""


@pytest.mark.parametrize("ending", ["abort", "ctrl-c", "time limit", "kill"])
@pytest.mark.parametrize("name", MPI_STACKS)
def test_each_rank_keeps_its_profile(start, pysample, binary, mpi, script, tmp_path, name, ending):
    stack = mpi(name)
    job = start(
        [*stack.mpiexec(2), binary, "record", "-o", "p/", stack.python, script(JOB), ending]
    )
    if ending != "abort":
        assert job.read_line() == "ready"
    if ending == "ctrl-c":
        os.killpg(job.pid, signal.SIGINT)
    elif ending == "time limit":
        job.signal_family(signal.SIGTERM)
    elif ending == "kill":
        job.end()
    if ending == "ctrl-c" and name == "mpich":
        # Hydra passes it on, but Python cannot act on it while the ranks wait in MPI.
        job.signal_family(signal.SIGKILL)
    job.finish(check=False)

    files = list((tmp_path / "p").glob("*.prof"))
    assert len(files) == 2
    for path in files:
        pstats.Stats(str(path))
        assert "incomplete" in pysample("convert", path, "-o", "normal.prof").stderr
        assert "last_second" in {
            key[2] for key in pstats.Stats(str(tmp_path / "normal.prof")).stats
        }


def test_a_growing_file_can_be_read(start, pysample, binary, script, python, tmp_path):
    source = (
        "import time\ndef early(): time.sleep(1.1)\nearly()\nprint('ready', flush=True)\ninput()"
    )
    wrapper = start([binary, "record", "-o", "out.prof", python(), script(source)])
    assert wrapper.read_line() == "ready"
    assert "still running" in pysample("convert", "out.prof", "-o", "now.txt").stderr
    assert read_collapsed(tmp_path / "now.txt").having("early")
    wrapper.finish("\n")
    assert "warning" not in pysample("flame", "out.prof").stderr
