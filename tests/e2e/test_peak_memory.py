"""The peak of resident memory, in which each page counts once."""

import contextlib
import time
from pathlib import Path

import pytest

from support.mpi import MPI_STACKS
from support.tools import conda_tool

MIB = 1 << 20


def python_processes_beneath(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        children += listing.read_text().split()
    for child in children:
        if Path(f"/proc/{child}/comm").read_text().startswith("python"):
            yield child
        yield from python_processes_beneath(child)


def summed_pss(pid):
    lines = [
        line
        for child in python_processes_beneath(pid)
        for line in Path(f"/proc/{child}/smaps_rollup").read_text().splitlines()
    ]
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss:"))


@pytest.fixture
def measure(start, report):
    """measure(*command) gives the report of out/, and the peak PSS by its own readings."""

    def run_and_poll(*command):
        job, readings, deadline = start(command), [0], time.monotonic() + 100
        while job.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                readings.append(summed_pss(job.pid))
            time.sleep(0.1)
        job.finish()
        # A single reading can count a page twice, if its shares change in the middle of it.
        return report("out"), max(map(min, readings, readings[1:]))

    return run_and_poll


WORKERS = """
import multiprocessing, sys, time
import numpy as np
from multiprocessing import shared_memory

def fork(meeting):
    own = np.ones(30 << 17)
    hold(meeting)

def grandchildren(meeting):
    own = np.ones(60 << 17)
    run(hold, "fork", 2)

def spawn(meeting):
    fork(meeting)

def shared(meeting):
    block = shared_memory.SharedMemory(sys.argv[2])
    np.frombuffer(block.buf, "u1").sum()
    hold(meeting)

def file(meeting):
    mapped = np.memmap("data", "u1", "r")
    mapped.sum()
    hold(meeting)

def hold(meeting):
    meeting.wait()
    time.sleep(1.5)

def run(work, method, count):
    context = multiprocessing.get_context(method)
    meeting = context.Barrier(count)
    workers = [context.Process(target=work, args=(meeting,)) for _ in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()

if __name__ == "__main__":
    kind, data = sys.argv[1], np.ones(150 << 17)
    if kind == "file":
        data.tofile("data")
    if kind == "shared":
        block = shared_memory.SharedMemory(sys.argv[2], create=True, size=150 << 20)
        np.frombuffer(block.buf, "u1")[:] = 1
    try:
        run(globals()[kind], "fork" if kind in ("fork", "grandchildren") else "spawn", 3)
    finally:
        if kind == "shared":
            block.unlink()
"""


@pytest.mark.parametrize("kind", ["fork", "grandchildren", "spawn", "shared", "file"])
def test_workers_share_pages(measure, binary, script, tmp_path, kind):
    command = [
        conda_tool("frames", "python"),
        script(WORKERS),
        kind,
        f"{tmp_path.parent.name}{id(kind)}",
    ]
    result, pss = measure(binary, "record", "-o", "out/", *command)
    [memory] = result["memory"]
    assert memory["peak_rss_bytes"] == pytest.approx(pss, rel=0.1)
    assert memory["shared_bytes"] // (150 * MIB) == (kind == "shared")
    assert memory["file_bytes"] // (150 * MIB) == (kind == "file")
    assert "memory" not in [finding["kind"] for finding in result["findings"]]


def test_attaching_to_workers_that_were_forked_earlier(pysample, report, target):
    program = target("""
        import os, time
        data = b"x" * (300 << 20)
        for _ in range(4):
            if os.fork() == 0:
                break
        else:
            time.sleep(0.1)
            print("ready")
        time.sleep(60)
    """)
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 0.5, "-o", "out.prof")
    [memory] = report("out.prof")["memory"]
    assert memory["peak_rss_bytes"] == pytest.approx(310 * MIB, rel=0.05)
    assert memory["copied_bytes"] < 5 * MIB


def test_joblib_maps_one_array_into_all_workers(measure, binary, script):
    program = script("""
        import time, joblib, numpy as np
        def read(array):
            array.sum()
            time.sleep(2)
        data = np.ones(200 << 17)
        joblib.Parallel(n_jobs=4)(joblib.delayed(read)(data) for _ in range(4))
    """)
    result, pss = measure(binary, "record", "-o", "out/", conda_tool("frames", "python"), program)
    assert result["memory"][0]["peak_rss_bytes"] == pytest.approx(pss, rel=0.1)


def test_workers_that_copy_their_parent_s_objects(measure, binary, python, script):
    program = script("""
        import multiprocessing, time
        names = [str(number) * 3 for number in range(2_000_000)]
        def work():
            for start in range(0, len(names), 100_000):
                for name in names[start : start + 100_000]:
                    pass
                time.sleep(0.1)
            time.sleep(0.7)
        workers = [multiprocessing.Process(target=work) for _ in range(3)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    """)
    result, pss = measure(binary, "record", "-o", "out/", python(), program)
    [memory] = result["memory"]
    assert memory["peak_rss_bytes"] == pytest.approx(pss, rel=0.1)
    assert memory["copied_bytes"] == pytest.approx(3 * 2_000_000 * 72, rel=0.15)
    [finding] = [finding for finding in result["findings"] if finding["kind"] == "memory"]
    assert "copies of what forked workers shared" in finding["message"]


@pytest.mark.parametrize("reads", ["all", "own"])
@pytest.mark.parametrize("name", MPI_STACKS)
def test_a_shared_window_counts_once_on_its_host(measure, binary, mpi, script, name, reads):
    program = script("""
        import sys, time
        import numpy as np
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        window = MPI.Win.Allocate_shared(80 << 20, 1, comm=world)
        parts = [np.frombuffer(window.Shared_query(rank)[0], "u1") for rank in range(world.size)]
        parts[world.rank][:] = 1
        world.Barrier()
        for part in parts if sys.argv[1] == "all" else []:
            part.sum()
        world.Barrier()
        time.sleep(2)
    """)
    stack = mpi(name)
    record = [binary, "record", "-o", "out/", stack.python, program, reads]
    result, pss = measure(*stack.mpiexec(3), *record)
    [job] = result["jobs"]
    assert job["peak_rss_bytes"] == pytest.approx(pss, rel=0.1)
    assert job["shared_bytes"] == pytest.approx(240 * MIB, rel=0.1)
    for rank in result["memory"]:
        assert rank["shared_bytes"] == pytest.approx(
            (240 if reads == "all" else 80) * MIB, rel=0.15
        )


@pytest.mark.parametrize("options", [[], ["--memory"]])
def test_reading_a_mapped_file_is_no_leak(pysample, report, python, script, options):
    program = script("""
        import time, numpy as np
        with open("data", "wb") as file:
            file.truncate(400 << 20)
        data = np.memmap("data", "u1", "r")
        for step in range(50):
            data[step << 23 : (step + 1) << 23 : 4096].sum()
            time.sleep(0.05)
    """)
    pysample("record", *options, "-o", "out.prof", python(), program)
    result = report("out.prof")
    assert result["findings"] == []
    [memory] = result["memory"]
    assert memory["file_bytes"] > 360 * MIB and memory["private_bytes"] < 50 * MIB
    assert "MiB mapped files" in " ".join(pysample("report", "out.prof").stdout.split())
