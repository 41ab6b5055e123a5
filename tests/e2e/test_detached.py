"""Processes outside the program's tree: orphans, daemons and the workers of MPI_Comm_spawn."""

import contextlib
import os
import re
import signal
import textwrap

import pytest

from support.collapsed import read_collapsed
from support.mpi import MPI_STACKS
from support.processes import state_of, wait_until

# The worker runs until its folder has a file named "stop", or for two minutes.
WORKER = """
import os, sys, time
def serve():
    os.write(1, b"%d\\n" % os.getpid())
    for descriptor in 0, 1, 2:
        os.close(descriptor)
    end = time.monotonic() + 120
    while not os.path.exists("stop") and time.monotonic() < end:
        time.sleep(0.01)
    os._exit(0)
def double_fork():
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            serve()
        os._exit(0)
    os.wait()
def in_background(*words):
    import subprocess
    subprocess.run(["sh", "-c", '"$@" &', "sh", *words, sys.executable, __file__, "serve"])
if sys.argv[1:] == ["serve"]:
    serve()
"""
WAYS = {"double fork": "double_fork()", "shell": "in_background()"}


@pytest.fixture
def program(script, tmp_path):
    """program(steps) writes a program that has the functions of WORKER."""
    yield lambda steps: script(WORKER + textwrap.dedent(steps))
    (tmp_path / "stop").touch()


@pytest.fixture
def sampled(pysample, tmp_path):
    """sampled(function) waits until out.prof has the function."""

    def has(function):
        result = pysample("convert", "out.prof", "-o", "so-far.txt", check=False)
        return result.returncode == 0 and read_collapsed(tmp_path / "so-far.txt").having(function)

    return lambda function: wait_until(lambda: has(function), f"a sample in {function}")


def pids(report):
    return {process["pid"] for process in report("out.prof")["processes"]}


def end(pid, tmp_path):
    def has_ended():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return state_of(pid) == "Z"
        return True

    (tmp_path / "stop").touch()
    wait_until(has_ended, "the worker's end")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.sanitized
def test_an_orphan_is_followed(start, binary, python, program, sampled, report, tmp_path, way):
    source = program(f"input(); {WAYS[way]}; input()")
    job = start([binary, "record", "-o", "out.prof", python(), source])
    sampled("<module>")
    job.send_line()
    worker = int(job.read_line())
    sampled("serve")
    end(worker, tmp_path)
    assert "--pid" not in job.finish("\n").stderr
    assert worker in pids(report)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("when", ["before", "after"])
def test_attaching_finds_its_orphans_and_no_others(
    start, target, binary, program, sampled, report, way, when
):
    source = program(f"print('ready'); input(); {WAYS[way]}; input()")
    ours, other = target(source), target(source)
    assert ours.read_line() == other.read_line() == "ready"

    def detach():
        workers = []
        for each in other, ours:
            each.send_line()
            workers.append(int(each.read_line()))
        return workers

    workers = detach() if when == "before" else None
    sampler = start([binary, "record", "--pid", ours.pid, "-o", "out.prof"])
    sampled("<module>")
    theirs, own = workers or detach()
    sampled("serve")
    sampler.send_signal(signal.SIGINT)
    sampler.finish()
    assert own in pids(report) and not pids(report) & {theirs, other.pid}


def test_the_siblings_of_a_forked_worker_are_not_its_orphans(
    start, target, binary, program, sampled, report
):
    server = target(
        program("""
            for _ in range(2):
                if os.fork() == 0:
                    serve()
                input()
        """)
    )
    first = int(server.read_line())
    server.send_line()
    server.read_line()
    start([binary, "record", "--pid", first, "-d", 0.5, "-o", "out.prof"]).finish()
    assert pids(report) == {first}


def test_an_orphan_of_unknown_origin_is_named(start, binary, python, program, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as stderr:
        source = program("in_background('setsid', '--fork'); input()")
        job = start([binary, "record", "-o", "out.prof", python(), source], stderr=stderr)
    worker = int(job.read_line())

    # The worker is followed if a look happens to catch it beneath its short-lived parents.
    def is_named_or_sampled():
        start([binary, "convert", "out.prof", "-o", "out.txt"]).finish(check=False)
        stacks = tmp_path / "out.txt"
        is_sampled = stacks.exists() and read_collapsed(stacks).having("serve")
        return is_sampled or f"`pysample record --pid {worker}`" in log.read_text()

    wait_until(is_named_or_sampled, "a word about the worker")


def test_a_daemon_is_named_and_not_waited_for(start, binary, python, program, sampled, record):
    source = program("double_fork(); input(); sys.exit(3)")
    job = start([binary, "record", "-o", "out.prof", python(), source])
    daemon = int(job.read_line())
    result = job.finish("\n", check=False)
    assert result.returncode == 3
    assert re.findall(r"`pysample record --pid (\d+)`", result.stderr) == [str(daemon)]
    if os.geteuid() == 0:  # Yama may keep others from a process that is not their descendant.
        assert record("--pid", daemon, "-d", 0.2).having("serve")


def test_an_orphan_gets_the_parent_that_it_would_get_alone(run, binary, python, script):
    source = script("""
        import os, time
        reader, writer = os.pipe()
        if os.fork() == 0:
            parent = os.getpid()
            if os.fork() == 0:
                while os.getppid() == parent:
                    time.sleep(0.01)
                print(os.getppid(), flush=True)
            os._exit(0)
        os.close(writer)
        os.read(reader, 1)
    """)
    assert run([binary, "record", python(), source]).stdout == run([python(), source]).stdout


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_helpers_of_multiprocessing_are_not_named(pysample, python, script, method):
    source = script("""
        import multiprocessing, sys
        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                pool.map(abs, [1])
    """)
    assert "--pid" not in pysample("record", python(), source, method).stderr


SPAWNING = """
    import os, sys, time
    from mpi4py import MPI
    def task():
        while not os.path.exists("stop"):
            time.sleep(0.01)
    others = MPI.Comm.Get_parent()
    is_parent = others == MPI.COMM_NULL
    if is_parent:
        others = MPI.COMM_WORLD.Spawn(sys.executable, [__file__], 2)
    task()
    others.Disconnect()
    is_first = is_parent and MPI.COMM_WORLD.rank == 0
    MPI.Finalize()
    if not is_first:
        time.sleep(0.5)  # No other pysample may take the workers over once rank 0's has ended.
"""


@pytest.mark.parametrize("name", MPI_STACKS)
@pytest.mark.parametrize("place", ["before mpiexec", "after mpiexec"])
def test_spawned_workers_are_a_job_of_their_own(
    start, binary, mpi, script, report, tmp_path, name, place
):
    stack = mpi(name)
    record, launch = [binary, "record", "-o", "p/", "--"], stack.mpiexec(2, spawns=True)
    words = [*record, *launch] if place == "before mpiexec" else [*launch, *record]
    job = start([*words, stack.python, script(SPAWNING)])

    def all_are_sampled():
        assert job.poll() is None, job.finish(check=False)
        files = list(tmp_path.glob("p/*.rank0?.prof"))
        return len(files) == 4 and all(is_in_task(path) for path in files)

    def is_in_task(path):
        command = [binary, "convert", path, "-f", "collapsed", "-o", "-"]
        return ";task " in start(command).finish(check=False).stdout

    wait_until(all_are_sampled, "samples of four processes")
    (tmp_path / "stop").touch()
    assert "--pid" not in job.finish().stderr
    ranks = {}
    for process in report("p")["processes"]:
        ranks.setdefault(process["job"], []).append(process["rank"])
    assert list(ranks.values()) == [[0, 1], [0, 1]]
