"""`dump`: stacks now, grouped ranks and local variables."""

import json
import re

import pytest

from support.interpreters import CPYTHONS
from support.mpi import MPI_STACKS
from support.processes import wait_until
from support.tools import EXAMPLES, system_tool
from support.without_perf import perf_is_allowed

VARIABLES = """
    import sys
    class Grid: pass
    def solve(size, name="é\\x1b[2J", *rest):
        big, ratio, nothing, flag, raw = -2**70, 2.0, None, True, b"ab"
        items, pair, table = list(range(1000)), (1,), {"a": [1.5], 2: Grid()}
        loop, text = [], "x" * 10**6
        loop.append(loop)
        def inner(): return size
        print("ready")
        sys.stdin.readline()
    solve(12)
"""
EXPECTED = {
    "size": "12",
    "name": "'é\x1b[2J'",
    "rest": "()",
    "big": str(-(2**70)),
    "ratio": "2.0",
    "nothing": "None",
    "flag": "True",
    "raw": "b'ab'",
    "items": "[0, 1, 2, 3, 4, 5, ... 1000 in all]",
    "pair": "(1,)",
    "table": "{'a': [1.5], 2: <Grid>}",
    "loop": "[[[... 1 in all]]]",
    "text": f"'{'x' * 60}'...",
    "inner": "<function>",
}


@pytest.fixture
def dump(pysample):
    return lambda *words: json.loads(pysample("dump", "--json", "--pid", *words).stdout)["groups"]


def frame_named(group, name):
    return next(frame for frame in group["frames"] if frame["function"] == name)


@pytest.mark.parametrize("name", ["debian", *CPYTHONS])
@pytest.mark.sanitized
def test_locals(dump, target, python, name):
    program = target(VARIABLES, python=python(name))
    assert program.read_line() == "ready"
    [group] = dump(program.pid, "--locals")
    assert (group["ranks"], group["pids"]) == ([], [program.pid])
    assert frame_named(group, "solve")["locals"] == EXPECTED


def test_the_text_has_states_native_frames_and_shapes(pysample, target):
    program = target("""
        import threading, time, numpy
        def spin(field, note="\\x1b[2J"):
            print("ready")
            sum(iter(int, 1))
        threading.Thread(target=time.sleep, args=[99], name="napper").start()
        spin(numpy.zeros((3, 4), "float32"))
    """)
    assert program.read_line() == "ready"
    text = pysample("dump", "-p", program.pid, "--locals").stdout
    assert "field = ndarray(shape=(3, 4), dtype=float32)" in text and "\x1b" not in text
    assert '"napper": sleeping' in text and "holds the GIL" in text and "clock_nanosleep" in text


SCALARS = {
    "np.bool_(True)": "True",
    "np.int8(-7)": "-7",
    "np.int16(-300)": "-300",
    "np.int32(-70000)": "-70000",
    "np.int64(-2**63)": str(-(2**63)),
    "np.longlong(5)": "5",
    "np.uint8(200)": "200",
    "np.uint16(65535)": "65535",
    "np.uint32(2**32 - 1)": str(2**32 - 1),
    "np.uint64(2**64 - 1)": str(2**64 - 1),
    "np.float16(0.1)": "0.1",
    "np.float16(-2048)": "-2048.0",
    "np.float16(6e-8)": "6e-08",
    "np.float16('-inf')": "-inf",
    "np.float32(0.1)": "0.1",
    "np.float32('nan')": "nan",
    "np.float64(2)": "2.0",
    "np.longdouble(1.25)": "1.25",
    "np.complex64(0.1 - 2j)": "(0.1-2j)",
    "np.complex128(3j)": "3j",
    "np.clongdouble(1 + 0.5j)": "(1+0.5j)",
    "1 + 2j": "(1+2j)",
    "np.str_('é')": "'é'",
    "np.bytes_(b'ab')": "b'ab'",
    "np.datetime64('2024-02-29')": "2024-02-29",
    "np.datetime64('1969-12-31T23:59:58.025')": "1969-12-31T23:59:58.025",
    "np.datetime64('NaT', 's')": "NaT",
    "np.timedelta64(5, '10ms')": "timedelta64(5, '10ms')",
    "[np.int32(1), np.float32(1.5)]": "[1, 1.5]",
}


def test_numpy_scalars_and_complex_numbers(dump, target):
    arguments = ", ".join(f"v{index}={source}" for index, source in enumerate(SCALARS))
    program = target(f"""
        import sys, numpy as np
        def solve({arguments}):
            print("ready")
            sys.stdin.readline()
        solve()
    """)
    assert program.read_line() == "ready"
    [group] = dump(program.pid, "--locals")
    assert list(frame_named(group, "solve")["locals"].values()) == list(SCALARS.values())


@pytest.mark.parametrize("name", MPI_STACKS)
def test_ranks_are_grouped_even_while_they_are_recorded(start, binary, pysample, dump, mpi, name):
    stack = mpi(name)
    job = start([*stack.mpiexec(4), binary, "record", stack.python, EXAMPLES / "deadlock.py"])
    assert job.read_line() == "exchanging"
    wait_until(
        lambda: [group["ranks"] for group in dump(job.pid)] == [[0, 2, 3], [1]], "groups", 20
    )
    # A look that gets no native frames names the call by its method. That is usual without perf
    # events, and happens now and then on crowded cores.
    wanted = ["MPI_Mprobe"] if perf_is_allowed() else ["MPI_Mprobe", "MPI_Recv"]

    def names_the_call():
        lines = pysample("dump", "--pid", job.pid).stdout.splitlines()
        assert lines[0] == "ranks 0, 2, 3 in MPI_Barrier at deadlock.py:19"
        call = re.fullmatch(r"rank 1 in (MPI_Mprobe|MPI_Recv) at deadlock.py:18", lines[1])
        assert call, lines[1]
        return call[1] in wanted

    wait_until(names_the_call, "the call within recv", 20)


SLOW_SEARCH = """
    #include <fcntl.h>
    #include <unistd.h>
    ssize_t readlink(const char* path, char* target, size_t size) {
      usleep(150000);
      return readlinkat(AT_FDCWD, path, target, size);
    }
"""


def test_no_rank_is_left_out_when_finding_them_is_slow(start, run, binary, python, script):
    """On crowded cores, the search for the ranks can outlast the time that a dump samples for."""
    run([system_tool("cc"), "-shared", "-fPIC", script(SLOW_SEARCH, "slow.c"), "-o", "slow.so"])
    program = script("import os, time; os.write(1, b'ready\\n'); time.sleep(600)")
    launcher = 'for rank in 0 1 2; do PMI_RANK=$rank PMI_SIZE=3 "$@" & done; wait'
    job = start(["sh", "-c", launcher, "sh", python(), program])
    assert [job.read_line() for _ in range(3)] == ["ready"] * 3
    result = run(["env", "LD_PRELOAD=./slow.so", binary, "dump", "--json", "--pid", job.pid])
    assert [group["ranks"] for group in json.loads(result.stdout)["groups"]] == [[0, 1, 2]]


def test_a_rank_that_has_left_early(start, dump, mpi, script):
    stack = mpi("openmpi4")
    program = script("from mpi4py import MPI\nif MPI.COMM_WORLD.rank == 0: MPI.COMM_WORLD.recv()")
    job = start([*stack.mpiexec(2), stack.python, program])
    wait_until(lambda: "rank 1 in MPI_Finalize" in [g["summary"] for g in dump(job.pid)], "it", 20)


def test_a_process_that_is_not_python(pysample, start):
    result = pysample("dump", "--pid", start(["sleep", 60]).pid, check=False)
    assert result.returncode == 1 and "is not Python" in result.stderr
