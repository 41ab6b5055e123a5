"""The steps of a program's loops, and the counts of its named tasks."""

import pytest

from support.interpreters import CPYTHONS
from support.tools import ROOT

# Each loop stays in its last step for a while, so that no step comes after the last sample.
LOOPS = """
    import itertools, time
    FIRST, items = 1000, list(range(5000))
    def step(is_last):
        if is_last:
            time.sleep(0.25)
    def plain():
        for i in range(300_000): step(i == 299_999)
    def strided(first=7):
        for i in range(first, 70_000, 7): step(i == 69_993)
    def named():
        for i in range(FIRST, 0, -1): step(i == 1)
    def listed():
        for i in items: step(i == 4999)
    def numbered():
        for i, _ in enumerate((item for item in items), start=1): step(i == 5000)
    def unknown(rounds=itertools.count()):
        while next(rounds) < 1: step(True)
    plain(), strided(), named(), listed(), numbered(), unknown()
"""


@pytest.mark.parametrize("version", CPYTHONS)
def test_counts_are_exact_even_for_steps_shorter_than_a_tick(
    pysample, script, python, report, version
):
    pysample("record", "-o", "out.prof", python(version), script(LOOPS))
    counts = {loop["function"]: loop["count"] for loop in report("out.prof")["steps"]}
    expected = {"plain": 300_000, "strided": 9999, "named": 1000, "listed": 5000, "numbered": 5000}
    assert counts == expected


@pytest.mark.parametrize("version", ["3.9", "3.13", "3.14t"])
def test_items_from_before_a_loop_are_none_of_its_steps(pysample, script, python, report, version):
    program = script("""
        import itertools, time
        def used(count):
            items = iter(list(range(1000)))
            list(itertools.islice(items, 1000 - count))
            return items
        def resumed():
            items = used(5)
            for _ in enumerate(items): time.sleep(0.1)
        def shared():
            items = used(4)
            for _ in items: time.sleep(0.1)
        def reset(start=1000):
            for _ in range(start, 1003): start = 0; time.sleep(0.15)
        resumed(), shared(), reset()
        """)
    pysample("record", "-o", "out.prof", python(version), program)
    counts = {loop["function"]: loop["count"] for loop in report("out.prof")["steps"]}
    assert counts == {"resumed": 5, "shared": 4, "reset": 3}


@pytest.mark.alone
def test_the_trend_and_the_slowest_step_with_its_line(pysample, script, python, report):
    program = script("""
        import time
        def remesh():
            time.sleep(0.3)
        for step in range(40):
            for part in range(2):
                time.sleep((0.010 + 0.001 * step) / 2)
            if step == 25:
                remesh()
        """)
    pysample("record", "-r", 250, "-o", "out.prof", python(), program)
    loop = report("out.prof")["steps"][0]
    assert (loop["line"], loop["count"]) == (4, 40)
    assert [loop[key] for key in ("first_s", "median_s", "last_s")] == pytest.approx(
        [0.012, 0.030, 0.048], abs=0.006
    )
    slowest = loop["slowest"][0]
    assert (slowest["index"], slowest["function"]) == (25, "remesh")
    assert slowest["seconds"] == pytest.approx(0.335, abs=0.03)
    text = " ".join(pysample("report", "out.prof").stdout.split())
    assert "40 steps" in text and "they grow from" in text and "Step 25" in text


def test_an_inner_loop_that_no_sample_can_follow_is_not_counted(pysample, script, python, report):
    program = script("""
        import time
        end = time.monotonic() + 0.5
        while time.monotonic() < end:
            for i in range(10_000):
                pass
        """)
    pysample("record", "-o", "out.prof", python(), program)
    assert report("out.prof")["steps"] == []


def test_tasks_are_counted_by_rank(run, binary, pysample, script, mpi, report, monkeypatch):
    program = script("""
        import os, time, pysample
        rounds = 10 * (1 + int(os.environ["OMPI_COMM_WORLD_RANK"]))
        for _ in range(rounds):
            with pysample.task("step"):
                time.sleep(0.05)
        for number in range(20_000):
            with pysample.task("brief"):
                number < 19_999 or time.sleep(0.1)
        """)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PYSAMPLE", str(binary))
    stack = mpi("openmpi4")
    run([*stack.mpiexec(2), binary, "record", "-o", "p/", stack.python, program])
    tasks = {task["name"]: task for task in report("p")["tasks"]}
    assert [rank["count"] for rank in tasks["step"]["ranks"]] == [10, 20]
    assert tasks["step"]["median_s"] == pytest.approx(0.05, abs=0.02)
    assert (tasks["step"]["count"], tasks["brief"]["count"]) == (30, 40_000)
    assert "of an average rank" in pysample("report", "p").stdout
