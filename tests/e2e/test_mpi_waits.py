"""Whom a rank waits for: in a job that hangs, and over a run."""

import json

import pytest

from support.mpi import MPI_STACKS
from support.processes import wait_until

PRELUDE = "import time, numpy as np; from mpi4py import MPI; c = MPI.COMM_WORLD; r = c.rank\n"


@pytest.fixture
def hang(start, binary, pysample, mpi, script):
    """hang(source, ranks, expected) starts a job, and waits until `dump` gives these waits."""

    def start_and_dump(source, ranks, expected, name="openmpi4", record=()):
        stack, keys = mpi(name), ("rank", "call", "waits_for", "tag")
        recorder = [binary, "record", "-o", "job/", *record, "--"] if record else []
        job = start([*stack.mpiexec(ranks), *recorder, stack.python, script(PRELUDE + source)])
        seen = []

        def has_expected_waits():
            output = pysample("dump", "--json", "--pid", job.pid, check=False).stdout
            waits = json.loads(output or "{}").get("waits", [])
            seen[:] = [tuple(wait[key] for key in keys) for wait in waits]
            print(seen)
            return seen == expected and waits

        start_and_dump.waits = wait_until(has_expected_waits, "the waits", 30)
        return job

    return start_and_dump


@pytest.mark.parametrize("name", [*MPI_STACKS, "wheel"])
def test_a_cycle_is_read_from_outside(hang, pysample, name):
    source = """
if r == 0: c.Recv(np.zeros(100), source=r + 1, tag=3 + 4)
if r == 1: c.recv(None, np.int64(2), 100_000)
if r == 2: c.Ssend([bytearray(10), MPI.BYTE], 0)
"""
    expected = [(0, "MPI_Recv", [1], 7), (1, "MPI_Mprobe", [2], 100_000), (2, "MPI_Ssend", [0], 0)]
    job = hang(source, 3, expected, name)
    assert [wait["method"] for wait in hang.waits] == ["Comm.Recv", "Comm.recv", "Comm.Ssend"]
    assert [wait["bytes"] for wait in hang.waits] == [800, None, 10]

    # A dump that could not read the size of a message says only "If this lasts".
    def certain_dump():
        text = pysample("dump", "--pid", job.pid).stdout
        return "This is a deadlock: 0 -> 1 -> 2 -> 0" in text and text

    text = wait_until(certain_dump, "the deadlock", 30)
    assert "rank 0 waits in Recv for rank 1, tag 7, at program1.py:3" in text


def test_the_ranks_that_never_entered_a_collective(hang, pysample):
    source = (
        "def load(): time.sleep(600)\nif r == 2: load()\nc.Allreduce(MPI.IN_PLACE, np.zeros(3))"
    )
    job = hang(source, 3, [(0, "MPI_Allreduce", [2], None), (1, "MPI_Allreduce", [2], None)])
    text = pysample("dump", "--pid", job.pid).stdout
    assert "ranks 0, 1 wait in Allreduce for rank 2, which has not entered it" in text
    assert "rank 2 is in load (program1.py:2)" in text
    assert "deadlock" not in text


OTHER_COMMUNICATOR = """
half = c.Split(r % 2, -r)
if r == 0: half.Recv(bytearray(1), 0, 5)
if r == 1:
    c.Send(b"x", 2)
    half.Barrier()
if r == 2: MPI.Request.Waitall([c.Irecv(bytearray(1), source, 0) for source in (0, 1)])
time.sleep(600)
"""


def test_a_rank_of_another_communicator_is_not_taken_for_one_of_the_world(hang, pysample):
    expected = [(0, "MPI_Recv", None, 5), (1, "MPI_Barrier", [0, 2, 3], None)]
    job = hang(OTHER_COMMUNICATOR, 4, [*expected, (2, "MPI_Waitall", None, None)])
    assert hang.waits[1]["inferred"]
    text = pysample("dump", "--pid", job.pid).stdout
    assert "rank 0 waits in Recv for rank 0 of another communicator, tag 5" in text
    assert "deadlock" not in text


@pytest.mark.parametrize("name", MPI_STACKS)
def test_the_layer_knows_communicators_and_requests(hang, pysample, name):
    expected = [(0, "MPI_Recv", [2], 5), (1, "MPI_Barrier", [3], None), (2, "MPI_Waitall", [0], 0)]
    hang(OTHER_COMMUNICATOR, 4, expected, name, record=["--mpi"])

    def find_stuck():
        result = json.loads(pysample("report", "--json", "job").stdout)
        return [f for f in result["findings"] if "deadlock" in f["message"]] and result

    result = wait_until(find_stuck, "the finding", 30)
    assert [(w["rank"], w["call"], w["waits_for"], w["tag"]) for w in result["waits"]] == expected
    assert "This is a deadlock: 0 -> 2 -> 0." in result["findings"][0]["message"]


@pytest.mark.alone
def test_the_two_ends_of_an_intercommunicator_meet(run, binary, report, mpi, script):
    source = """
inter = MPI.COMM_SELF.Create_intercomm(0, c, 1 - r)
data = np.ones(8_000_000)
for step in range(100): inter.Send(data, 0) if r else inter.Recv(data, 0)
"""
    stack, program = mpi("openmpi4"), script(PRELUDE + source)
    run([*stack.mpiexec(2), binary, "record", "--mpi", "-o", "job/", stack.python, program])
    (send,) = [row for row in report("job")["mpi"] if row["call"] == "MPI_Send"]
    assert send["transfer_s"] > send["wait_s"]


@pytest.mark.alone
@pytest.mark.parametrize("options", [[], ["--mpi"]])
def test_one_long_call_and_many_short_ones(run, binary, report, mpi, script, options):
    program = script(f"""
        {PRELUDE.strip()}
        data = np.zeros(1_000_000)
        c.Barrier()
        if r == 1: time.sleep(1)
        c.bcast(None, 1)
        for step in range(400): c.Allreduce(MPI.IN_PLACE, data)
    """)
    stack = mpi("openmpi4")
    run([*stack.mpiexec(2), binary, "record", "-o", "job/", *options, "--", stack.python, program])
    result = report("job")
    rows = {row["line"]: row for row in reversed(result["mpi"])}  # The longest of each line.
    long, short = rows[5], rows[6]
    assert (long["method"], long["call"], long["inferred"]) == ("Comm.bcast", "MPI_Bcast", False)
    assert long["longest_s"] > 0.8 * long["max_s"]
    assert long["wait_s"] > 0.8 * long["seconds"]
    assert (short["method"], short["bytes"]) == ("Comm.Allreduce", 8_000_000)
    assert short["longest_s"] < 0.5 * short["max_s"]
    assert short["transfer_s"] > 0.5 * short["seconds"]
    assert short["wait_s"] + short["transfer_s"] == pytest.approx(short["seconds"], abs=1e-5)
    parts = result["jobs"][0]["efficiency"]
    assert parts["parallel"] == pytest.approx(parts["load_balance"] * parts["communication"], 1e-4)
    assert result["waits"] == []


def test_diff_gives_the_speed_up(run, binary, pysample, mpi, script):
    stack, program = mpi("openmpi4"), script(PRELUDE + "time.sleep(1 / c.size); c.Barrier()")
    for ranks in 1, 2:
        run([*stack.mpiexec(ranks), binary, "record", "-o", f"{ranks}/", stack.python, program])
    one, two = json.loads(pysample("diff", "--json", 1, 2).stdout)["runs"]
    assert (one["speedup"], one["scaling_efficiency"]) == (1, 1)
    assert two["speedup"] == pytest.approx(one["wall_s"] / two["wall_s"], 1e-4)
    assert two["scaling_efficiency"] == pytest.approx(two["speedup"] / 2, 1e-4)
    assert "speed-up" in pysample("diff", 1, 2).stdout
    assert json.loads(pysample("diff", "--json", 2, 2).stdout)["runs"][1]["speedup"] is None


SYNCHRONISING = """
import json
window, ring = MPI.Win.Allocate(8, comm=c), c.Create_cart([2], periods=[True])
other = c.Get_group().Incl([1 - r])
file = MPI.File.Open(c, "data", MPI.MODE_CREATE | MPI.MODE_WRONLY)
arrivals, departures = [], []
def late():
    departures.append(time.monotonic())
    if r == 1: time.sleep(0.4)
    arrivals.append(time.monotonic())
late(); window.Fence()
late(); ring.Neighbor_allgather(np.zeros(1), np.zeros(2))
late(); c.Create_graph([1, 2], [1, 0])
late(); c.Create_group(c.Get_group())
late(); file.Close()
late()
if r == 0: window.Post(other); window.Wait()
if r == 1: window.Start(other); window.Complete()
late(); window.Free()
times = c.gather(list(zip(arrivals, [*departures[1:], time.monotonic()])))
if r == 0: print(json.dumps(times))
"""


@pytest.mark.parametrize("options", [[], ["--mpi"]])
@pytest.mark.parametrize("name", MPI_STACKS)
def test_every_call_that_synchronises_is_a_wait(run, binary, report, mpi, script, name, options):
    stack = mpi(name)
    record = [binary, "record", *options, "-r", 100, "-o", "job/", stack.python]
    times = json.loads(run([*stack.mpiexec(2), *record, script(PRELUDE + SYNCHRONISING)]).stdout)
    waits = {row["call"]: row["wait_s"] for row in report("job")["mpi"] if row["seconds"] > 0.2}
    calls = (
        "Win_fence Neighbor_allgather Graph_create Comm_create_group File_close Win_wait Win_free"
    )
    # On quiet cores both bounds are 0.4 s. On crowded ones, the ranks also wait within the call.
    for call, (came, left), (came_late, left_late) in zip(calls.split(), *times, strict=True):
        least, most = came_late - came, (left - came) + (left_late - came_late)
        assert least - 0.12 < waits[f"MPI_{call}"] < most + 0.12, call
