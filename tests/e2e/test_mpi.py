"""Real MPI jobs, and the names that each launcher's ranks get."""

import collections
import pstats
import re

import pytest

from support.collapsed import read_collapsed
from support.mpi import MPI_STACKS
from support.perf import needs_perf
from support.tools import EXAMPLES
from support.without_perf import perf_is_allowed

EXAMPLE = EXAMPLES / "slow_rank.py"
# Each rank in turn keeps the others waiting in the call on line 8.
TAKE_TURNS = """
    import time
    from mpi4py import MPI
    comm = MPI.COMM_WORLD

    def wait_for(rank):
        if comm.rank == rank:
            time.sleep(0.7)
        comm.bcast(None, root=rank)

    for rank in 0, 1:
        comm.Barrier()
        wait_for(rank)
    if comm.rank == 0:
        print("ready", flush=True)
        input()
    comm.Barrier()
"""


def ranks_by_job(paths):
    jobs = collections.defaultdict(list)
    for path in sorted(paths):
        job, rank = re.fullmatch(r"\w+\.([\w-]+)\.rank(\d+)\.prof", path.name).groups()
        jobs[job].append(int(rank))
    return list(jobs.values())


def assert_shows_the_wait(pysample, path, output):
    [bcast] = [row for key, row in pstats.Stats(str(path)).stats.items() if key[2] == "MPI_Bcast"]
    assert bcast[2] == pytest.approx(bcast[3]), "a stack ends at the MPI call"
    pysample("convert", path, "-o", output)
    waits = read_collapsed(output).having("wait_for", "Comm.bcast", "MPI_Bcast")
    assert {stack.python_frames[-1].line for stack in waits} == {8}


@pytest.mark.parametrize("name", ["openmpi4", "mpich"])
@pytest.mark.alone
@needs_perf
def test_two_jobs_of_16_ranks_leave_32_files(start, pysample, binary, mpi, script, tmp_path, name):
    stack, program = mpi(name), script(TAKE_TURNS)
    record = [binary, "record", "-o", "out.prof", "--", stack.python, "-O", program]
    for job in [start([*stack.mpiexec(16), *record]) for _ in range(2)]:
        result = job.finish("\n", timeout=240)
        assert result.stdout == "ready\n"
        assert result.stderr.count("pysample: ") == 2, "only one rank talks"

    files = list(tmp_path.glob("*.prof"))
    assert ranks_by_job(files) == [list(range(16))] * 2
    for path in files:
        assert_shows_the_wait(pysample, path, tmp_path / "stacks.txt")


@pytest.mark.parametrize("name", MPI_STACKS)
@pytest.mark.sanitized
def test_around_the_launcher_each_rank_gets_a_file(pysample, mpi, script, tmp_path, name):
    stack = mpi(name)
    job = [*stack.mpiexec(3), stack.python, script(TAKE_TURNS)]
    result = pysample("record", "-o", "profiles/", "--", *job, input="\n")
    files = list((tmp_path / "profiles").iterdir())
    assert ranks_by_job(files) == [[0, 1, 2]]
    assert re.search(
        r"next: pysample report profiles/pysample\.[\w-]+\.rank\*\.prof", result.stderr
    )
    assert_shows_the_wait(pysample, files[0], tmp_path / "stacks.txt")


@pytest.mark.alone
@pytest.mark.parametrize("name", ["openmpi5", "mpich"])
def test_attaching_to_the_launcher(start, pysample, mpi, script, tmp_path, name):
    stack = mpi(name)
    job = start([*stack.mpiexec(3), stack.python, script(TAKE_TURNS)])
    assert job.read_line() == "ready"
    pysample("record", "--pid", job.pid, "-d", 1, "-o", "out.prof")
    job.finish("\n")
    assert ranks_by_job(tmp_path.glob("*.prof")) == [[0, 1, 2]]
    pysample("convert", ".", "--rank", "1-2", "-o", "out.txt")
    stacks = read_collapsed(tmp_path / "out.txt")
    # Without perf events, ranks that share a core have some stacks that end at mpi4py's method.
    call = "MPI_Barrier" if perf_is_allowed() else "Comm.Barrier"
    assert stacks.having("<module>", call).samples > 0.9 * stacks.samples


@pytest.mark.parametrize("name", ["openmpi4", "openmpi5"])
def test_the_example_shows_its_slow_rank(run, pysample, binary, mpi, tmp_path, name):
    stack = mpi(name)
    run([*stack.mpiexec(2), binary, "record", "-o", "p/", stack.python, EXAMPLE, "--steps", 40])
    pysample("convert", "p", "--by-rank", "-o", "out.txt")
    stacks = read_collapsed(tmp_path / "out.txt")
    assert stacks.having("rank 1", "step", "refine")
    assert stacks.having("rank 0", "step", "MPI_Gather")
    # Rank 0 calls `refine` too, for no passes, so a sample can meet it outside the loop's body.
    lines = {
        frame.line
        for stack in stacks.having("rank 0")
        for frame in stack.frames
        if frame.name == "refine"
    }
    assert 30 not in lines


def test_one_rank_alone(run, binary, mpi, tmp_path):
    stack = mpi("mpich")
    record = [binary, "record", "--rank", 1, "-o", "out.prof", stack.python, EXAMPLE, "--steps", 5]
    result = run([*stack.mpiexec(3), *record])
    assert ranks_by_job(tmp_path.iterdir()) == [[1]]
    assert result.stderr.count("pysample: wrote") == 1


def test_the_next_command_covers_every_job(pysample, mpi, tmp_path):
    stack = mpi("mpich")
    job = [*stack.mpiexec(2), stack.python, EXAMPLE, "--steps", 2]
    result = pysample("record", "-o", "out.prof", "sh", "-c", '"$@"; "$@"', "sh", *job)
    patterns = result.stderr.rpartition("next: pysample report ")[2].split()
    assert len([path for pattern in patterns for path in tmp_path.glob(pattern)]) == 4


@pytest.mark.parametrize("name", ["openmpi4", "mpich"])
def test_a_mistake_is_told_once_per_job(run, binary, mpi, name):
    command = [*mpi(name).mpiexec(4), binary, "record", "-o", "missing/out.prof", "--", "true"]
    result = run(command, check=False)
    assert result.returncode != 0
    assert result.stderr.count("pysample: cannot write missing/out.prof") == 1


SLURM_BATCH = "SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_LOCALID=0"


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ("OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=123", "123.rank03"),
        (f"OMPI_COMM_WORLD_RANK=3 PMIX_NAMESPACE=123 {SLURM_BATCH}", "123.rank03"),
        (f"PMI_RANK=3 PMI_SIZE=1000 MPI_LOCALRANKID=3 {SLURM_BATCH}", "77.rank003"),
        ("PMI_ID=3 MPI_LOCALRANKID=3", "job.rank03"),
        ("PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=3 I_MPI_HYDRA_UUID=ab-cd", "ab-cd.rank03"),
        ("PMI_ID=3 MVP_COMM_WORLD_LOCAL_RANK=1", "job.rank03"),
        ("PMI_ID=3 MV2_COMM_WORLD_LOCAL_RANK=1", "job.rank03"),
        ("PALS_RANKID=3 PALS_LOCAL_RANKID=0 PALS_APID=ap1", "ap1.rank03"),
        ("SLURM_JOB_ID=77 SLURM_STEP_ID=2 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4", "77-2.rank03"),
        ("FLUX_TASK_RANK=3 FLUX_JOB_SIZE=4 FLUX_JOB_ID=ƒ2Wb", "f2Wb.rank03"),
        ("RANK=3 WORLD_SIZE=4 LOCAL_RANK=3 TORCHELASTIC_RUN_ID=run5", "run5.rank03"),
        ("PMIX_RANK=3 PMIX_NAMESPACE=../../etc", "[0-9a-f]{8}.rank03"),
        (SLURM_BATCH, None),
        ("RANK=3", None),
    ],
)
def test_each_launchers_variables(pysample, python, tmp_path, variables, name):
    env = dict(pair.split("=") for pair in variables.split())
    for _ in range(2):
        pysample("record", "-o", "out.prof", python(), "-c", "import time; time.sleep(.1)", env=env)
    names = " ".join(sorted((path.name for path in tmp_path.iterdir()), key=len))
    pattern = rf"out\.{name}\.prof out\.{name}\.[\w-]+-\d+\.prof" if name else "out.prof"
    assert re.fullmatch(pattern, names)
