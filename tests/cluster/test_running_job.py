"""`--job` on a real Slurm with three nodes. No job here is started under pysample."""

import contextlib
import json
import shlex
import signal
import time

import pytest

from cluster.slurm import ask, cluster, end_all_jobs, final_state
from support.processes import wait_until
from support.tools import conda_tool

NODES = ["n1", "n2", "n3"]
OPEN_MPI = "pml=ob1 btl=self,tcp btl_tcp_if_include=lo mpi_yield_when_idle=1 oob_tcp_if_include=lo"
SRUN = ["srun", "--mpi=pmix"]
PROGRAM = """
    import sys, time
    from mpi4py.MPI import COMM_WORLD as world
    def refine():
        time.sleep(0.4)
    world.Barrier()
    open(f"ready{world.rank}", "w").close()
    if sys.argv[1] == "deadlock" and world.rank in (1, 9):
        world.recv(source=10 - world.rank)
    if sys.argv[1] == "absent" and world.rank == 6:
        time.sleep(240)
    for _ in range(400):
        time.sleep(0.2)
        if world.rank == 5:
            refine()
        world.Barrier()
"""
SLEEPER = """
    import os, sys, time
    open(f"{sys.argv[1]}{os.environ.get('RANK') or os.environ['SLURM_PROCID']}", "w").close()
    def rest():
        time.sleep(240)
    rest()
"""


@pytest.fixture(scope="module")
def nodes():
    with cluster(NODES, cpus=6) as daemons:
        yield daemons


@pytest.fixture
def submit(nodes, run, script, tmp_path, monkeypatch):
    """submit(text of a batch script, *options, files=N) waits for N files named ready*."""
    for setting in OPEN_MPI.split():
        monkeypatch.setenv(*f"OMPI_MCA_{setting}".split("="))

    def submit_job(text, *options, files=0):
        path = script(f"#!/bin/sh\n{text}\n", "job.sh")
        job = run(["sbatch", "--parsable", *options, path]).stdout.strip()
        wait_until(lambda: len(list(tmp_path.glob("ready*"))) >= files, "the ranks", 40)
        return job

    yield submit_job
    end_all_jobs()


@pytest.fixture
def twelve_ranks(submit, mpi, script):
    def submit_ranks(mode, launcher=SRUN):
        command = [*launcher, mpi("openmpi4").python, script(PROGRAM), mode]
        job = submit(shlex.join(map(str, command)), "-N3", "--ntasks-per-node=4", files=12)
        time.sleep(1)  # The ranks have yet to reach their last call.
        return job

    return submit_ranks


@pytest.fixture
def sleeper(mpi, script):
    return f"{mpi('openmpi4').python} {script(SLEEPER)}"


@contextlib.contextmanager
def frozen(node):
    node.signal_family(signal.SIGSTOP)
    try:
        yield
    finally:
        node.signal_family(signal.SIGCONT)


def helper_steps():
    return ask("squeue", "--steps", "--noheader", "--format=%j").split().count("pysample")


def words_of(result):
    return " ".join(result.stdout.split())


@pytest.mark.parametrize(
    "launcher", [SRUN, ["mpiexec.openmpi", "--allow-run-as-root", "--bind-to", "none"]], ids=str
)
def test_a_deadlock_is_named_with_its_hosts(twelve_ranks, pysample, launcher):
    job = twelve_ranks("deadlock", launcher)
    text = words_of(pysample("dump", "--job", job))
    assert "This is a deadlock: 1 -> 9 -> 1, with rank 1 on n1, rank 9 on n3" in text
    assert "ranks 0, 2-8, 10, 11 in MPI_Barrier at program1.py:15, on n1, n2, n3" in text
    assert helper_steps() == 0
    assert ask("squeue", "--noheader", "--format=%T") == "RUNNING"


def test_an_absent_rank_is_named_with_its_host(twelve_ranks, pysample):
    text = words_of(pysample("dump", "--job", twelve_ranks("absent")))
    assert "wait in Barrier for rank 6, which has not entered it" in text
    assert "rank 6 is in <module> (program1.py:10), on n2" in text


def test_a_frozen_node_is_named_and_the_rest_is_shown(twelve_ranks, nodes, pysample, report):
    job = twelve_ranks("deadlock")
    with frozen(nodes["n2"]):
        dump = json.loads(pysample("dump", "--job", job, "--json").stdout)
        # This outlasts the 10 s after which Slurm gives up a step that lacks a node.
        recorded = pysample("record", "--job", job, "-d", 12, "-o", "p/")
    assert dump["silent_hosts"] == ["n2"]
    assert dump["missing"] == [{"job": f"{job}.0", "ranks": [4, 5, 6, 7]}]
    assert [wait["rank"] for wait in dump["waits"] if wait["in_cycle"]] == [1, 9]
    assert "no answer from n2" in recorded.stderr
    assert "another profiler" not in recorded.stderr
    assert [process["wall_s"] > 11 for process in report("p")["processes"]] == [True] * 8
    wait_until(lambda: helper_steps() == 0, "the helpers' steps to end")
    assert "1 -> 9 -> 1" in pysample("dump", "--job", job).stdout


def test_record_finds_a_straggler_and_leaves_another_job_alone(
    twelve_ranks, submit, sleeper, pysample, report, tmp_path
):
    job = twelve_ranks("straggler")
    submit(f"srun {sleeper} ready-other", "-N3", "--ntasks-per-node=1", files=15)
    pysample("record", "--job", job, "-d", 6, "-o", "p/")
    assert sorted(path.name for path in (tmp_path / "p").iterdir()) == [
        f"pysample.{job}-0.rank{rank:02}.prof" for rank in range(12)
    ]
    found = report("p")
    assert [process["host"] for process in found["processes"]] == sorted(NODES * 4)
    [straggler] = [finding for finding in found["findings"] if finding["kind"] == "straggler"]
    assert (straggler["ranks"], straggler["function"]) == ([5], "refine")
    assert "deadlock" not in pysample("dump", "--job", job).stdout
    assert ask("squeue", "--noheader", "--format=%T").split() == ["RUNNING"] * 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_leaves_no_step(submit, sleeper, start, binary, report, number):
    job = submit(f"srun {sleeper} ready", "-N3", files=3)
    recorder = start([binary, "record", "--job", job, "-o", "p/"])
    assert "press Ctrl-C" in recorder.stderr.readline()
    time.sleep(2)
    recorder.send_signal(number)
    recorder.finish(check=number == signal.SIGINT)
    wait_until(lambda: helper_steps() == 0, "the helpers' step to end", 20)
    complete = [process["complete"] for process in report("p")["processes"]]
    assert complete == [number == signal.SIGINT] * 3
    assert ask("squeue", "--noheader", "--format=%T") == "RUNNING"


def test_steps_are_told_apart(submit, sleeper, pysample, tmux, binary):
    step = f"srun --overlap -n3 {sleeper}"
    job = submit(f"{step} ready-a & {step} ready-b; wait", "-N3", files=6)
    groups = json.loads(pysample("dump", "--job", job, "--json").stdout)["groups"]
    assert [(group["job"], group["ranks"], group["hosts"]) for group in groups] == [
        (f"{job}.{number}", [0, 1, 2], NODES) for number in (0, 1)
    ]
    tmux.enter(binary, "top", "--job", job)
    tmux.expect(rf"6 ranks.*{job}-1 +2 +n3 .*rest \(program1.py")
    tmux("send-keys", "q")
    wait_until(lambda: helper_steps() == 0, "the helpers' step to end", 20)


def test_the_members_of_an_array_are_told_apart(submit, sleeper, pysample):
    job = submit(f"srun {sleeper} ready$SLURM_ARRAY_TASK_ID-", "--array=1,2", files=2)
    assert (
        f"give --job one of {job}_1, {job}_2" in pysample("dump", "--job", job, check=False).stderr
    )
    for member in 1, 2:
        text = pysample("dump", "--job", f"{job}_{member}").stdout
        assert f"ready{member}-" in text
        assert f"ready{3 - member}-" not in text


def test_torchrun_keeps_its_ranks(submit, script, pysample):
    launch = (
        f"{conda_tool('torch', 'torchrun')} --nnodes=3 --nproc-per-node=2 --master-addr=127.0.0.1"
    )
    launch += f" --node-rank=$SLURM_NODEID {script(SLEEPER)} ready"
    job = submit(f"srun sh -c '{launch}'", "-N3", files=6)
    groups = json.loads(pysample("dump", "--job", job, "--json").stdout)["groups"]
    [workers] = [group for group in groups if "rest" in group["summary"]]
    assert (workers["ranks"], workers["hosts"]) == (list(range(6)), NODES)


def test_a_fast_clock_is_corrected(twelve_ranks, script, run, pysample, report):
    source = """
        #define _GNU_SOURCE
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec* time) {
          int result = syscall(SYS_clock_gettime, clock, time);
          if (clock == CLOCK_REALTIME) time->tv_sec += 2;
          return result;
        }"""
    run(["cc", "-shared", "-fPIC", "-o", "fast.so", script(source, "fast.c")])
    wrapper = script('[ "$(hostname)" != n2 ] || export LD_PRELOAD="$PWD/fast.so"; "$@"', "wrap.sh")
    job = twelve_ranks("straggler")
    via = f"srun --jobid={job} --overlap --nodes=3 --ntasks=3 --ntasks-per-node=1 sh {wrapper}"
    pysample("record", "--job", job, "--via", via, "-d", 5, "-o", "p/")
    found = report("p")
    leads = [process["clock_lead_s"] for process in found["processes"]]
    assert leads == pytest.approx([0] * 4 + [2] * 4 + [0] * 4, abs=0.05)
    assert [one["ranks"] for one in found["findings"] if one["kind"] == "straggler"] == [[5]]


def test_errors_name_the_remedy(submit, pysample, run, binary, tmp_path):
    def error(job):
        result = pysample("dump", "--job", job, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    assert "knows no job 999999" in error(999999)
    assert "its state is pending; try again" in error(submit("true", "--hold"))
    assert "belongs to another user" in error(submit("true", "--hold", "--uid=nobody"))
    done = submit("true")
    final_state(done)
    assert "its state is completed; to profile the next run" in error(done)
    idle = submit("touch ready; sleep 240", "-N2", files=1)
    assert "runs no Python on its 2 hosts" in error(idle)
    # The nodes do not see what is mounted here.
    hide = 'mkdir own; mount -t tmpfs tmpfs own; cp "$0" own/; own/pysample dump --job "$1"'
    result = run(["unshare", "--mount", "sh", "-ec", hide, binary, idle], check=False)
    assert f"a host cannot run {tmp_path}/own/pysample; install" in result.stderr
