"""A real Slurm of one node, whose configuration, state and munge socket are temporary."""

import contextlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from cluster.ranks import MPI_PROGRAM, RANKS, check_ranks
from support.processes import Process, wait_until
from support.tools import require

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=5
NodeName=localhost NodeAddr=127.0.0.1 CPUs={ranks}
PartitionName=all Nodes=localhost Default=YES MaxTime=5 State=UP
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.strip()


@pytest.fixture(scope="module")
def daemons():
    if os.geteuid() != 0:
        pytest.fail("slurmd needs root. Run: scripts/test-cluster", pytrace=False)
    with contextlib.ExitStack() as teardown:
        folder = Path(teardown.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o755)  # munged insists
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, ranks=RANKS))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        environment = teardown.enter_context(pytest.MonkeyPatch.context())
        for name in list(os.environ):
            if name.startswith(("SLURM_", "SBATCH_")):
                environment.delenv(name)
        environment.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start_daemon(name, *options):
            path = require(f"/usr/sbin/{name}", "scripts/install-packages cluster")
            daemon = Process([path, *options], cwd=folder, stdout=None, stderr=None)
            teardown.callback(daemon.close)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start_daemon("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munged")
        start_daemon("slurmctld", "-D")
        start_daemon("slurmd", "-D")
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle", "the node", 60)
        yield


@pytest.fixture(autouse=True)
def empty_queue(daemons):
    """A job is no descendant of its test, so only Slurm can end it."""
    yield
    for job in ask("squeue", "--noheader", "--format=%A").split():
        ask("scancel", job)
        final_state(job)


def final_state(job):
    wait_until(lambda: not ask("squeue", "--noheader", f"--jobs={job}"), f"job {job} to end", 180)
    return ask("squeue", "--noheader", f"--jobs={job}", "--states=all", "--format=%T")


@pytest.fixture
def sbatch(run, script):
    """sbatch(command, *options) submits a batch script of that command, and gives the job's id."""

    def submit(command, *options):
        path = script(f"#!/bin/sh\n{shlex.join(map(str, command))}\n", "job.sh")
        return run(["sbatch", "--parsable", f"--ntasks={RANKS}", *options, path]).stdout.strip()

    return submit


@pytest.fixture
def rank_command(binary, mpi, script):
    """rank_command(name) is what each rank runs, with that MPI stack."""
    program = script(MPI_PROGRAM)
    return lambda name: [binary, "record", "-o", "profiles/", "--", mpi(name).python, program]


SRUN = {
    "openmpi4": ["srun", "--mpi=pmix", "--export=ALL,OMPI_MCA_pml=ob1,OMPI_MCA_btl=^ofi"],
    "mpich": ["srun", "--mpi=pmi2", "--export=ALL,FI_PROVIDER=tcp"],
}


@pytest.mark.parametrize("name", SRUN)
def test_srun(run, pysample, rank_command, tmp_path, name):
    result = run([*SRUN[name], f"--ntasks={RANKS}", *rank_command(name)])
    assert result.stderr.count("pysample: wrote") == 1, "only one rank talks"
    job = max(map(int, ask("squeue", "--noheader", "--states=all", "--format=%A").split()))
    check_ranks(pysample, tmp_path / "profiles", f"{job}-0")


def test_each_step_has_its_own_files(sbatch, binary, mpi, tmp_path):
    step = ["srun", binary, "record", "-o", "profiles/", mpi("mpich").python, "-c", "import json"]
    job = sbatch(["sh", "-ec", '"$@"; "$@"', "sh", *step])
    assert final_state(job) == "COMPLETED"
    assert sorted(path.name for path in (tmp_path / "profiles").iterdir()) == [
        f"pysample.{job}-{step}.rank0{rank}.prof" for step in (0, 1) for rank in (0, 1)
    ]


@pytest.mark.parametrize("name", ["openmpi4", "openmpi5", "mpich"])
def test_mpiexec_in_a_batch_script(sbatch, pysample, mpi, rank_command, tmp_path, name):
    job = sbatch([*mpi(name).mpiexec(RANKS), *rank_command(name)])
    assert final_state(job) == "COMPLETED", (tmp_path / f"slurm-{job}.out").read_text()
    check_ranks(pysample, tmp_path / "profiles", r"[\w-]+")


@pytest.mark.parametrize(
    ("launcher", "ending"), [("srun", "CANCELLED"), ("mpiexec", "CANCELLED"), ("srun", "TIMEOUT")]
)
def test_a_job_that_slurm_ends(
    sbatch, run, pysample, mpi, rank_command, tmp_path, launcher, ending
):
    launch = SRUN["openmpi4"] if launcher == "srun" else mpi("openmpi4").mpiexec(RANKS)
    minutes = 1 if ending == "TIMEOUT" else 4  # Slurm has no shorter limit.
    job = sbatch([*launch, *rank_command("openmpi4"), "--stay"], f"--time={minutes}")
    wait_until(lambda: len(list(tmp_path.glob("ready*"))) == RANKS, "the ranks")
    if ending == "CANCELLED":
        run(["scancel", job])
    assert final_state(job) == ending
    name = f"{job}-0" if launcher == "srun" else r"[\w-]+"
    check_ranks(pysample, tmp_path / "profiles", name, complete=False)
