"""pysample in the jobs of a real Slurm with one node."""

import json
import shlex

import pytest

from cluster.ranks import MPI_PROGRAM, RANKS, check_ranks
from cluster.slurm import ask, cluster, end_all_jobs, final_state
from support.processes import wait_until


@pytest.fixture(scope="module")
def daemons():
    with cluster(["localhost"], RANKS):
        yield


@pytest.fixture(autouse=True)
def empty_queue(daemons):
    yield
    end_all_jobs()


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


def test_a_sweep_within_an_allocation(run, pysample, binary, mpi, script):
    program = script("""
        import time
        from mpi4py import MPI
        time.sleep(2 / MPI.COMM_WORLD.size)
        MPI.COMM_WORLD.Barrier()
    """)
    step = [*SRUN["mpich"], "--ntasks={n}", "{record}", "--", mpi("mpich").python, program]
    sweep = [binary, "sweep", "-L", "n", "1,2", "-o", "study/", "--", *step]
    run(["salloc", "--ntasks=2", *sweep])
    study = json.loads(pysample("diff", "--json", "study/").stdout)
    assert [each["ranks"] for each in study["runs"]] == [1, 2]
    assert study["scaling"]["request"][0].startswith("#SBATCH")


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
