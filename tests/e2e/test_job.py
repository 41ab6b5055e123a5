"""`--job` through a launcher of the user's choice. tests/cluster has it on a real Slurm."""

import json
import os
import signal
import sys

import pytest

JOB = os.getpid()  # Tests that run side by side must not see each other's jobs.
WAITER = """
    def wait(token):
        print("ready")
        input()
    import sys
    wait(sys.argv[1])
"""
# Two hosts, each with a rank that receives from the other's. It writes what their helpers would.
TWO_HOSTS = """
    import json, subprocess, sys, time
    version = subprocess.check_output([sys.argv[2], "--version"], text=True).split()[1]
    def send(rank, text):
        print(f"label: @pysample n{rank} 1 {text.encode().hex()} end", flush=True)
    for rank in 0, 1:
        send(rank, f"h{version} 0")
        mpi = {"mpi.function": "MPI_Mprobe", "mpi.members": "all", "mpi.sources": str(1 - rank)}
        thread = {"tid": 7, "name": "", "state": [0, False, False], "mpi": mpi}
        thread["site"] = ["f", "x.py", 3, "MPI_Mprobe"]
        process = {"pid": 7, "likeness": 1, "seconds": 0.3, "rank": rank, "job": "j", "size": 3}
        send(rank, "s" + json.dumps([{**process, "threads": [thread]}]))
    for _ in range(15):
        time.sleep(0.1)
        send(0, "m" + sys.argv[1])
        send(1, "m")
    send(0, "e0 0")
    send(1, "e0 0")
"""


@pytest.fixture
def two_jobs(target):
    for job, token in (f"{JOB}.server", "ours"), (f"{JOB}0.server", "theirs"):
        assert target(WAITER, token, env={"PBS_JOBID": job}).read_line() == "ready"


@pytest.mark.usefixtures("two_jobs")
def test_only_that_jobs_processes_are_seen(pysample, report):
    options = ["--job", JOB, "--via", "env", "--wait", 2]
    [group] = json.loads(pysample("dump", *options, "--locals", "--json").stdout)["groups"]
    assert len(group["pids"]) == 1
    [frame] = [frame for frame in group["frames"] if frame["function"] == "wait"]
    assert frame["locals"] == {"token": "'ours'"}
    pysample("record", *options, "-d", 0.5, "-o", "out.prof")
    [process] = report("out.prof")["processes"]
    assert (process["command"][-1], process["complete"]) == ("ours", True)


@pytest.mark.usefixtures("two_jobs")
def test_ctrl_c_keeps_the_ending(start, binary, report):
    recorder = start([binary, "record", "--job", JOB, "--via", "env", "--wait", 2, "-o", "p/"])
    assert "press Ctrl-C" in recorder.stderr.readline()
    recorder.send_signal(signal.SIGINT)
    assert "no answer" not in recorder.finish().stderr
    assert [process["complete"] for process in report("p")["processes"]] == [True]


@pytest.mark.parametrize("moved", ["9 ", "7 "])
def test_waits_at_different_moments_are_no_deadlock(pysample, script, moved):
    via = f"{sys.executable} {script(TWO_HOSTS)} '{moved}'"
    text = " ".join(pysample("dump", "--job", 1, "--via", via).stdout.split())
    assert ("a deadlock: 0 -> 1 -> 0, with rank 0 on n0, rank 1 on n1" in text) == (moved != "7 ")
    assert ("1 waiting rank moved on" in text) == (moved == "7 ")
    assert "No Python process of rank 2 was found" in text


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--job", "1"], 1, "--job needs Slurm, but cannot run squeue"),
        (["--job", "1;ls"], 2, "--job takes one job's id"),
        (["--job", "1", "--pid", "1"], 2, "leave out any process"),
        (["--pid", "1", "--via", "x"], 2, "need --job"),
        (["--job", "1", "--via", "absent"], 1, "cannot run absent"),
        (["--job", "1", "--via", "/bin/false"], 1, "no answer from any host"),
        (["--job", "0", "--via", "/usr/bin/env"], 1, "runs no Python on its 1 host"),
    ],
)
def test_errors(pysample, tmp_path, options, status, message):
    result = pysample("dump", *options, env={"PATH": tmp_path}, check=False)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr
