"""A slow or hung file system holds up neither the program, nor the sampling, nor the end."""

import contextlib
import signal
import subprocess

import pytest

from support.processes import wait_until
from support.profiles import read_stacks, wait_for_samples
from support.slow_disk import SlowDisk

PATIENCE = 30  # seconds; several times what pysample allows a file system


@pytest.fixture
def disk(start, run, tmp_path):
    # This ends before `start` waits for its processes, which might be waiting for the disk.
    with contextlib.closing(SlowDisk(start, run, tmp_path)) as slow_disk:
        yield slow_disk


# The test and the ranks signal to each other by files in the current folder.
RANK = """
    import os, time

    def work_until(name):
        while not os.path.exists(name):
            for _ in range(20_000): pass

    def while_held():
        end = time.thread_time() + 0.4
        while time.thread_time() < end:
            for _ in range(20_000): pass

    work_until("holding")
    while_held()
    open("worked" + os.environ["OMPI_COMM_WORLD_RANK"], "w").close()
    work_until("released")
"""
RANK_1_IS_LATE = """
    while [ "$OMPI_COMM_WORLD_RANK" = 1 ] && [ ! -e late ]; do sleep 0.05; done
    exec "$@"
"""


def test_a_slow_creation_holds_up_no_rank(disk, start, binary, mpi, script, pysample, tmp_path):
    stack = mpi("openmpi4")
    ranks = [*stack.mpiexec(2), "sh", "-c", RANK_1_IS_LATE, "sh", stack.python, script(RANK)]
    disk.tell("hold rank01")
    job = start([*disk.inside, binary, "record", "-r", 1000, "-o", disk.path / "out.prof", *ranks])
    [first] = wait_until(lambda: list(disk.store.glob("*.rank00.prof")), "rank 0's file", PATIENCE)
    wait_for_samples(pysample, first, [("work_until",)])

    (tmp_path / "late").touch()
    disk.wait_until_holding()
    (tmp_path / "holding").touch()
    for rank in 0, 1:
        wait_until((tmp_path / f"worked{rank}").exists, f"rank {rank} to run on", PATIENCE)
    disk.tell("release")
    (tmp_path / "released").touch()
    job.finish()

    for rank in 0, 1:
        [profile] = disk.store.glob(f"*.rank{rank:02}.prof")
        samples = read_stacks(pysample, profile).having("while_held").samples
        # A stalled sampler might take one sample there. One that runs on takes about 400.
        assert samples > 10, f"rank {rank} was not sampled while the creation was held back"


# Its stack keeps changing, so there is always something to write.
ANSWERER = """
    import select, sys

    def work():
        for _ in range(20_000): pass

    print("ready", flush=True)
    while True:
        work()
        if select.select([sys.stdin], [], [], 0.001)[0]:
            print(input(), flush=True)
"""


@pytest.mark.parametrize("launched", [False, True], ids=["attached", "launched"])
def test_a_hung_disk_gives_a_warning_and_term_still_ends_pysample(
    disk, start, binary, python, script, pysample, tmp_path, launched
):
    record = [*disk.inside, binary, "record", "-o", disk.path / "out.prof"]
    command, messages = [python(), script(ANSWERER)], tmp_path / "messages"
    with messages.open("w") as stderr:
        program = start([*(record if launched else disk.inside), *command], stderr=stderr)
        assert program.read_line() == "ready"
        profiler = program if launched else start([*record, "-p", program.pid], stderr=stderr)
    wait_for_samples(pysample, disk.store / "out.prof", [("work",)])

    def assert_answers():
        program.send_line("are you running?")
        assert program.read_line(PATIENCE) == "are you running?"

    disk.tell("hang")
    wait_until(lambda: "has not answered" in messages.read_text(), "the warning", PATIENCE)
    assert_answers()

    profiler.send_signal(signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        profiler.wait(PATIENCE)
    assert profiler.returncode is not None, "pysample still waits for the disk"
    if launched:
        assert profiler.returncode == -signal.SIGTERM, "the program's death passes through"
    else:
        assert_answers()
