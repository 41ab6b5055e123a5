"""On crowded cores the default rate falls, and the figures stay true."""

import os
import pstats
import re

import pytest

from support.collapsed import read_collapsed
from support.mpi import MPI_STACKS
from support.ticks import distances, read_ticks

ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]

RANK = """
    import time
    from mpi4py import MPI

    def long_wait():
        time.sleep(3)

    def short_wait():
        time.sleep(1)

    MPI.COMM_WORLD.Barrier()
    long_wait()
    short_wait()
"""

# Threads that wait for the GIL wake every few milliseconds, so each tick must read them all.
MANY_THREADS = """
    import threading, time

    def spin(end):
        while time.monotonic() < end:
            pass

    def crowded():
        end = time.monotonic() + 3
        threads = [threading.Thread(target=spin, args=(end,)) for _ in range(64)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def quiet():
        time.sleep(3)

    for stage in crowded, quiet:
        start = time.monotonic()
        stage()
        print(time.monotonic() - start)
"""


def on_one_core(stack, ranks):
    # Open MPI would otherwise bind the ranks to the host's cores, whatever its own cores are.
    return [*ONE_CORE, *stack.mpiexec(ranks), "--bind-to", "none"]


@pytest.mark.parametrize("name", MPI_STACKS)
def test_ranks_on_one_core_share_its_samples(run, binary, mpi, script, report, tmp_path, name):
    stack = mpi(name)
    run([*on_one_core(stack, 4), binary, "record", "-o", "out/", stack.python, script(RANK)])

    rates = [process["rate_hz"] for process in report("out")["processes"]]
    assert len(rates) == 4 and all(10 < rate < 30 for rate in rates)
    text = " ".join(run([binary, "report", "out"]).stdout.split())
    assert re.search(r"at \d\d(\.\d)? Hz \(thinned from 100 Hz on crowded cores\)", text)

    files = list((tmp_path / "out").glob("*.prof"))
    slowest, *others = sorted(map(read_ticks, files), key=len)
    for ticks in others:
        # By chance, about a fifth of the ticks would be this near.
        near = [distance < 4000 for distance in distances(slowest, ticks)]
        assert sum(near) > len(near) / 2

    # A count stands for a hundredth of a second, as it does at the full rate.
    run([binary, "convert", "out", "-o", "all.txt"])
    stacks = read_collapsed(tmp_path / "all.txt")
    assert stacks.having("long_wait").samples == pytest.approx(4 * 300, rel=0.1)
    assert stacks.having("short_wait").samples == pytest.approx(4 * 100, rel=0.2)
    (row,) = [
        row for key, row in pstats.Stats(str(files[0])).stats.items() if key[2] == "long_wait"
    ]
    assert (row[0], row[3]) == pytest.approx((300, 3), rel=0.1)


def test_a_rank_inside_a_script_finds_its_launcher(run, binary, mpi, script, report):
    stack = mpi("openmpi4")
    wrapper = ["sh", "-c", '"$@"; true', "sh"]
    record = [binary, "record", "-o", "out/", stack.python, script("import time; time.sleep(2)")]
    bound = [*stack.mpiexec(2), "--bind-to", "hwthread"]
    run([*bound, *wrapper, *record])
    assert [process["rate_hz"] for process in report("out")["processes"]] == [100, 100]


def test_a_given_rate_is_obeyed(run, binary, mpi, script, report):
    stack = mpi("openmpi4")
    record = [binary, "record", "-r", 100, "-o", "out/"]
    run([*on_one_core(stack, 4), *record, stack.python, script("import time; time.sleep(1)")])
    assert [job["rate_hz"] for job in report("out")["jobs"]] == [100]


def test_counts_stay_true_while_the_rate_changes(run, binary, python, script, report, tmp_path):
    record = [binary, "record", "-o", "out.prof", python(), script(MANY_THREADS)]
    crowded, quiet = map(float, run([*ONE_CORE, *record]).stdout.split())

    assert report("out.prof")["jobs"][0]["rate_hz"] < 80
    run([binary, "convert", "out.prof", "-o", "all.txt"])
    stacks = read_collapsed(tmp_path / "all.txt")
    assert stacks.having("crowded").samples == pytest.approx(100 * crowded, rel=0.25)
    assert stacks.having("quiet").samples == pytest.approx(100 * quiet, rel=0.25)
