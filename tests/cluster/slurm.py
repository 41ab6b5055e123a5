"""A real Slurm, whose configuration, state and munge socket are temporary."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.processes import Process, wait_until
from support.tools import require

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
TmpFS=/dev/shm
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=5
PartitionName=all Nodes=ALL Default=YES MaxTime=5 State=UP
"""
# A node has its own host name, processes and /dev/shm. Its first process is a shell, which reaps.
NODE = ["unshare", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec"]
NODE += ['hostname "$0"; mount -t tmpfs tmpfs /dev/shm; "$@" & wait']


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.strip()


@contextlib.contextmanager
def cluster(nodes, cpus):
    """Gives each node's process by its name. The node `localhost` has no namespaces."""
    if os.geteuid() != 0:
        pytest.fail("slurmd needs root. Run: scripts/test-cluster", pytrace=False)
    with contextlib.ExitStack() as teardown:
        folder = Path(teardown.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o755)  # munged insists
        lines = [
            f"NodeName={name} NodeAddr=127.0.0.1 Port={7001 + number} CPUs={cpus}"
            for number, name in enumerate(nodes)
        ]
        (folder / "slurm.conf").write_text("\n".join(lines) + CONFIGURATION.format(folder=folder))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        environment = teardown.enter_context(pytest.MonkeyPatch.context())
        for name in list(os.environ):
            if name.startswith(("SLURM_", "SBATCH_")):
                environment.delenv(name)
        environment.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start_daemon(name, *options, within=()):
            path = require(f"/usr/sbin/{name}", "scripts/install-packages cluster")
            daemon = Process([*within, path, *options], cwd=folder, stdout=None, stderr=None)
            teardown.callback(daemon.close)
            return daemon

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start_daemon("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munged")
        start_daemon("slurmctld", "-D")
        daemons = {
            name: start_daemon(
                "slurmd", "-D", "-N", name, within=[] if name == "localhost" else [*NODE, name]
            )
            for name in nodes
        }
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle", "the nodes", 60)
        yield daemons


def end_all_jobs():
    """A job is no descendant of its test, so only Slurm can end it."""
    jobs = ask("squeue", "--noheader", "--format=%A").split()
    for job in jobs:
        ask("scancel", job)
    wait_until(lambda: not ask("squeue", "--noheader"), "the jobs to end", 180)


def final_state(job):
    wait_until(lambda: not ask("squeue", "--noheader", f"--jobs={job}"), f"job {job} to end", 180)
    return ask("squeue", "--noheader", f"--jobs={job}", "--states=all", "--format=%T")
