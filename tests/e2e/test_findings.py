"""Each example gets its finding, at the right rank and line, and its healthy twin gets none."""

import linecache
import os
import signal
import time

import pytest

from support.mpi import MPI_STACKS
from support.perf import needs_perf
from support.tools import EXAMPLES, conda_tool

pytestmark = pytest.mark.alone


@pytest.fixture
def findings(pysample, report, tmp_path):
    def record_and_report(*command, **options):
        folder = f"run{len(list(tmp_path.glob('run*')))}/"
        pysample("record", "-o", folder, "--", *command, **options)
        return report(folder)["findings"]

    return record_and_report


def only(findings, kind):
    [found] = [finding for finding in findings if finding["kind"] == kind]
    assert found["remedy"] and found["seconds"] >= 0
    return found


def source_of(finding):
    return linecache.getline(finding["file"], finding["line"])


@pytest.mark.parametrize(
    ("example", "kind", "function", "words"),
    [
        ("noisy_neighbour", "starved", "compute", "sum("),
        ("too_many_threads", "too-many-threads", "stretch", "pbkdf2_hmac"),
        pytest.param("spinning_workers", "spin", "bookkeeping", "sum(", marks=needs_perf),
        ("gil_contention", "gil", "count_primes", "sum("),
        ("csv_or_hdf5", "io", "simulate", "savetxt"),
        ("growing_memory", "memory", "simulate", "history.append"),
    ],
)
def test_a_single_process(findings, python, example, kind, function, words):
    interpreter = conda_tool("mpich", "python") if kind == "spin" else python()
    command = [interpreter, EXAMPLES / f"{example}.py"]
    found = only(findings(*command), kind)
    assert (found["function"], found["ranks"]) == (function, []) and words in source_of(found)
    assert findings(*command, "--healthy") == []


@pytest.mark.parametrize(
    ("workers", "threads", "remedy"),
    [(4, 1, "Start at most 1 worker,"), (1, 4, "Set OMP_NUM_THREADS")],
)
def test_the_remedy_for_a_crowded_core(findings, python, script, workers, threads, remedy):
    program = script(f"""
        import hashlib, multiprocessing, multiprocessing.pool, time
        def stretch(end):
            while time.monotonic() < end: hashlib.pbkdf2_hmac("sha256", b"", b"", 20_000)
        def work(end):
            multiprocessing.pool.ThreadPool({threads}).map(stretch, [end] * {threads})
        multiprocessing.Pool({workers}).map(work, [time.monotonic() + 2] * {workers})
    """)
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    found = only(findings(*one_core, python(), program), "too-many-threads")
    assert found["remedy"].startswith(remedy)


@pytest.fixture
def balanced(script):
    """slow_rank.py --healthy, refining by the clock: a slower core would make a true straggler."""
    return script(f"""
        import sys, time
        sys.path.insert(0, {str(EXAMPLES)!r})
        import slow_rank
        def refine_by_the_clock(cells, passes, refine=slow_rank.refine):
            end = time.monotonic() + 0.1
            while time.monotonic() < end:
                cells = refine(cells, 1)
            return cells
        slow_rank.refine = refine_by_the_clock
        sys.argv[1:] = ["--healthy", "--steps", "15"]
        slow_rank.main()
    """)


@pytest.mark.parametrize("name", MPI_STACKS)
def test_a_straggler(findings, mpi, balanced, name):
    stack = mpi(name)
    program = [stack.python, EXAMPLES / "slow_rank.py", "--steps", 15, "--passes", 1500]
    found = findings(*stack.mpiexec(4), *program, "--slow-rank", 2)[0]
    assert (found["kind"], found["ranks"], found["function"]) == ("straggler", [2], "refine")
    assert "sqrt" in source_of(found) and "Rank 2 keeps 3 ranks waiting in MPI_" in found["message"]

    found = only(findings(*stack.mpiexec(2), *program, "--rotate"), "straggler")
    assert (found["ranks"], found["function"]) == ([0, 1], "refine")
    assert "changes from step to step" in found["message"]

    assert findings(*stack.mpiexec(2), stack.python, balanced) == []


def test_a_straggler_whose_steps_are_shorter_than_the_interval(findings, mpi):
    stack = mpi("openmpi4")
    program = [stack.python, EXAMPLES / "slow_rank.py", "--steps", 300, "--passes", 50]
    found = only(findings(*stack.mpiexec(2), *program), "straggler")
    assert (found["ranks"], found["function"]) == ([1], "refine")


@pytest.mark.parametrize("name", ["openmpi4", "mpich"])
def test_too_many_ranks_are_starved_and_none_is_blamed(findings, mpi, name):
    stack = mpi(name)
    two_cores = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    program = [stack.python, EXAMPLES / "slow_rank.py", "--steps", 15, "--passes", 3000]
    found = findings(*two_cores, *stack.mpiexec(6), *program, "--healthy")
    assert "straggler" not in [finding["kind"] for finding in found]
    only(found, "starved")


def test_a_slow_import_is_not_blamed(pysample, report, mpi, script, tmp_path):
    (tmp_path / "site-packages").mkdir()
    script("import time; time.sleep(1)", "site-packages/heavy.py")
    program = script("""
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 1: import heavy
        MPI.COMM_WORLD.Barrier()
    """)
    stack = mpi("openmpi4")
    command = [*stack.mpiexec(2), stack.python, program]
    pysample("record", "-o", "p/", "--", *command, env={"PYTHONPATH": tmp_path / "site-packages"})
    result = report("p")
    assert {finding["kind"] for finding in result["findings"]} <= {"imports"}
    assert result["processes"][1]["startup_s"] > 0.9


@pytest.mark.parametrize("name", MPI_STACKS)
def test_ranks_on_one_core(findings, mpi, name):
    stack = mpi(name)
    program = ["--bind-to", "none", stack.python, EXAMPLES / "shared_cores.py"]
    found = findings(*stack.mpiexec(2), *program)[0]
    assert (found["kind"], found["ranks"], found["function"]) == ("shared-cores", [0, 1], "compute")
    assert findings(*stack.mpiexec(2), *program, "--healthy") == []


def test_two_jobs_on_the_same_core(start, binary, report, pysample, mpi):
    stack = mpi("openmpi4")
    program = [binary, "record", "-o", "p/", stack.python, EXAMPLES / "shared_cores.py"]
    for job in [start([*stack.mpiexec(1), *program]) for _ in range(2)]:
        job.finish()
    result = report("p")
    assert len(result["jobs"]) == len(only(result["findings"], "shared-cores")["jobs"]) == 2
    assert "Job 2: " in pysample("report", "p").stdout


@pytest.mark.parametrize("name", MPI_STACKS)
def test_a_deadlock(start, binary, findings, report, mpi, name):
    stack = mpi(name)
    program = [stack.python, EXAMPLES / "deadlock.py"]
    job = start([*stack.mpiexec(3), binary, "record", "-o", "p/", *program])
    assert job.read_line() == "exchanging"
    time.sleep(2.6)
    growing = report("p")
    job.signal_family(signal.SIGTERM)
    job.finish(check=False)
    for result in growing, report("p"):
        [found] = result["findings"]
        assert (found["kind"], found["ranks"]) == ("stuck", [0, 1, 2])
        assert "recv" in source_of(found) and "ranks 0, 2 in MPI_Barrier at" in found["message"]
        assert [group["ranks"] for group in result["groups"]] == [[0, 2], [1]]
    assert findings(*stack.mpiexec(2), *program, "--healthy") == []


@pytest.mark.parametrize(("timeout", "kinds"), [(-1, ["stuck"]), (60, ["unexplained"])])
def test_a_lock_that_nobody_releases(pysample, report, target, timeout, kinds):
    program = target(f"""
        import threading
        lock = threading.Lock()
        lock.acquire()
        print("ready")
        lock.acquire(timeout={timeout})
    """)
    assert program.read_line() == "ready"
    pysample("record", "-p", program.pid, "-d", 1.8, "-o", "out.prof")
    assert [finding["kind"] for finding in report("out.prof")["findings"]] == kinds


@pytest.mark.parametrize(
    ("megabytes", "words"), [(230, "Ask for more"), (400, None), (4000, "Ask for less")]
)
def test_memory_against_what_slurm_gave(findings, script, python, megabytes, words):
    program = script("""
        import time
        start = time.monotonic()
        time.sleep(0.3)
        data = b'x' * (200 << 20)
        time.sleep(time.monotonic() - start)  # However long that took, it ends half way.
    """)
    found = findings(python(), program, env={"SLURM_MEM_PER_NODE": megabytes, "SLURM_JOB_ID": 1})
    assert words in only(found, "memory")["remedy"] if words else found == []


def test_too_few_samples_give_no_finding(pysample, python):
    pysample("record", "-r", 4, "-o", "out.prof", python(), EXAMPLES / "gil_contention.py")
    assert "too few samples" in pysample("report", "out.prof").stdout
