"""`record --mpi`: exact counts, and a program that notices nothing."""

import collections
import json
from pathlib import Path

import pytest

from support.collapsed import read_collapsed
from support.mpi import MPI_STACKS
from support.processes import wait_until
from support.tools import ENVS, require, system_tool

COUNTED = Path(__file__).with_name("mpi_programs") / "counted.py"
# A library in C, such as PETSc, that makes its own calls.
LIBRARY = """
    #include <mpi.h>
    int exchange(void) {
        int rank, value = 0;
        MPI_Init(0, 0);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        for (int step = 0; step < 7; ++step) {
            if (rank == 0) MPI_Send(&step, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
            else MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Finalize();
        return value;
    }
"""
CALLS_LIBRARY = """
import ctypes, os, sys, time
library = ctypes.CDLL("./library.so", getattr(os, "RTLD_" + sys.argv[1].upper()))
time.sleep(0.5)
print(library.exchange())
"""


@pytest.fixture
def compile_library(run, script):
    def compile_to(name, source, *flags):
        path = script(source, f"{name}.c")
        run([system_tool("cc"), "-shared", "-fPIC", path, "-o", f"{name}.so", *flags])
        return path.with_suffix(".so")

    return compile_to


@pytest.fixture
def with_layer(run, binary):
    """with_layer(stack, ranks, *python's arguments, options=[]) records a job into job/."""

    def record_job(stack, ranks, *words, options=(), **more):
        record = [binary, "record", "--mpi", "-q", "-o", "job/", *options, "--", stack.python]
        return run([*stack.mpiexec(ranks), *record, *words], **more)

    return record_job


def totals_of(result):
    return {row["call"]: [row["calls"], row["bytes"]] for row in result["mpi_calls"]}


@pytest.mark.parametrize("name", [*MPI_STACKS, "wheel"])
def test_counts_and_bytes_are_exact(with_layer, report, mpi, tmp_path, name):
    # At this rate the last counts come long after the last tick.
    assert with_layer(mpi(name), 4, COUNTED, options=["-r", 5]).stderr == ""
    calls, messages = collections.defaultdict(lambda: [0, 0]), {}
    for rank in range(4):
        own = json.loads((tmp_path / f"rank{rank}.json").read_text())
        for call, totals in own["calls"].items():
            calls[f"MPI_{call}"] = [
                sum(pair) for pair in zip(calls[f"MPI_{call}"], totals, strict=True)
            ]
        messages |= {(rank, int(to)): totals for to, totals in own["messages"].items()}

    result = report("job")
    assert {call: totals_of(result).get(call) for call in calls} == calls
    rows = result["messages"]
    assert {(r["source"], r["destination"]): [r["count"], r["bytes"]] for r in rows} == messages
    assert result["jobs"][0]["mpi_counts_complete"] is True
    sizes = {row["min_bytes"]: row for row in result["message_sizes"]}
    assert sum(row["count"] for row in sizes.values()) == sum(row["count"] for row in rows)
    assert [sizes[65536][key] for key in ("max_bytes", "count", "bytes")] == [131071, 4, 400_000]
    assert report("job", "--from", 0.1)["mpi_calls"] == [], "counts are of the whole run"


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("abi", ["mpi", "mpi_abi"])
def test_calls_from_a_c_library(with_layer, compile_library, report, mpi, abi, binding):
    folder = require(ENVS / "mpich", "scripts/install-envs mpich")
    flags = [f"-I{folder}/include", f"-L{folder}/lib", f"-l{abi}", f"-Wl,-rpath,{folder}/lib"]
    source = LIBRARY.replace("<mpi.h>", f"<{abi}.h>")
    compile_library("library", source, *flags, f"-Wl,-z,relro,-z,{binding}")
    output = with_layer(mpi("mpich"), 2, "-c", CALLS_LIBRARY, binding).stdout
    assert sorted(output.replace("\n", "")) == ["0", "6"]
    totals = totals_of(report("job"))
    assert totals["MPI_Send"] == totals["MPI_Recv"] == [7, 28]


def test_an_unknown_mpi_is_left_alone(pysample, compile_library, report, python):
    compile_library(
        "libother", "int PMPI_Group_translate_ranks() { return 0; } int MPI_Send() { return 42; }"
    )
    source = "int MPI_Send(); int exchange() { return MPI_Send(); }"
    compile_library("library", source, "-L.", "-lother", "-Wl,-rpath,$ORIGIN")
    result = pysample(
        "record", "--mpi", "-q", "-o", "out.prof", python(), "-c", CALLS_LIBRARY, "now"
    )
    assert result.stdout == "42\n"
    assert "libother.so; the program runs as without --mpi" in result.stderr
    assert report("out.prof")["mpi_calls"] == []


def test_another_tool_still_sees_the_calls(with_layer, compile_library, report, mpi):
    tool = compile_library(
        "tool",
        """
        #include <stdio.h>
        int PMPI_Barrier(void*) __attribute__((weak));
        int MPI_Barrier(void* comm) { puts("seen"); fflush(stdout); return PMPI_Barrier(comm); }
        """,
        "-Wl,--no-as-needed",
        "-l:libmpi.so.40",
    )
    program = "from mpi4py import MPI; MPI.COMM_WORLD.Barrier()"
    result = with_layer(mpi("openmpi4"), 2, "-c", program, env={"LD_PRELOAD": tool})
    assert "".join(result.stdout.split()) == 2 * "seen"
    assert totals_of(report("job"))["MPI_Barrier"] == [2, 0]


@pytest.mark.parametrize("name", MPI_STACKS)
def test_the_error_of_a_request_reaches_the_program(with_layer, mpi, script, name):
    program = script("""
        import mpi4py
        mpi4py.rc.threads = False
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        if world.rank == 1:
            world.Send(bytearray(16), 0)
        else:
            world.Probe(1)
            request = world.Recv_init(bytearray(4), 1)
            request.Start()
            try:
                MPI.Request.Waitall([request])
            except MPI.Exception as error:
                print(error.Get_error_class() == MPI.ERR_IN_STATUS)
    """)
    assert with_layer(mpi(name), 2, program).stdout == "True\n"


def test_the_error_of_a_request_reaches_its_handler(run, with_layer, mpi, script):
    program = script("""
        import mpi4py
        mpi4py.rc.threads = False
        from mpi4py import MPI
        comm = MPI.COMM_WORLD.Dup()
        comm.Set_errhandler(MPI.ERRORS_ARE_FATAL)
        if comm.rank == 1:
            comm.Send(bytearray(16), 0)
        else:
            comm.Probe(1)
            request = comm.Recv_init(bytearray(4), 1)
            request.Start()
            try:
                MPI.Request.Waitall([request])
            finally:
                print("went on")
    """)
    stack = mpi("openmpi4")
    alone = run([*stack.mpiexec(2), stack.python, program], check=False)
    recorded = with_layer(stack, 2, program, check=False)
    assert (recorded.returncode, recorded.stdout) == (alone.returncode, "") != (0, "")


def test_isendrecv_under_mpich(start, binary, pysample, mpi, script):
    # Only the counts show that the peer has sent no second message, so that it is the one awaited.
    program = script("""
        import numpy as np
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        if world.rank > 0:
            peer = 3 - world.rank
            world.Isendrecv(np.zeros(5), peer, 0, np.zeros(9), peer, 0).Wait()
            MPI.Request.Waitall([world.Irecv(np.zeros(1), source) for source in (0, peer)])
        else:
            for rank in 1, 2:
                world.Send(np.zeros(1), rank)
        world.Barrier()
    """)
    stack = mpi("mpich")
    job = start([*stack.mpiexec(3), binary, "record", "--mpi", "-o", "job/", stack.python, program])
    wait_until(
        lambda: (
            "This is a deadlock: 1 -> 2 -> 1"
            in pysample("dump", "--pid", job.pid, check=False).stdout
        ),
        "the deadlock",
        30,
    )


def test_a_tool_that_is_linked_in_and_defines_pmpi_names(with_layer, compile_library, report, mpi):
    folder = require(ENVS / "mpich", "scripts/install-envs mpich")
    flags = [f"-I{folder}/include", f"-L{folder}/lib", "-lmpi", f"-Wl,-rpath,{folder}/lib"]
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <mpi.h>
        #include <stdio.h>
        int PMPI_Init(int* count, char*** words) {
            return ((int (*)(int*, char***))dlsym(RTLD_NEXT, "PMPI_Init"))(count, words);
        }
        int MPI_Init(int* count, char*** words) { return PMPI_Init(count, words); }
        int MPI_Send(const void* data, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
            puts("seen");
            return PMPI_Send(data, n, type, to, tag, comm);
        }
    """
    compile_library("libtool", source, *flags)
    compile_library("library", LIBRARY, "-L.", "-ltool", "-Wl,-rpath,$ORIGIN", *flags)
    result = with_layer(mpi("mpich"), 2, "-c", CALLS_LIBRARY, "now")
    assert (result.stdout.count("seen"), result.stderr) == (7, "")
    totals = totals_of(report("job"))
    assert totals["MPI_Send"] == totals["MPI_Recv"] == [7, 28]


def test_open_mpi_with_its_variables_in_another_library(pysample, compile_library, report, python):
    """A stand-in for Open MPI 6, which has not been released."""
    variables = "comm_world comm_null datatype_null byte packed"
    compile_library("libopen_mpi", "".join(f"long ompi_mpi_{name};" for name in variables.split()))
    unused = """Finalized Comm_rank Comm_test_inter Comm_remote_size Comm_call_errhandler Comm_group
        Comm_remote_group Group_translate_ranks Group_free Get_elements_x Topo_test Cartdim_get
        Graph_neighbors_count Dist_graph_neighbors_count"""
    source = """
        int PMPI_Initialized(int* flag) { *flag = 1; return 0; }
        int PMPI_Comm_size(void* comm, int* size) { *size = 1; return 0; }
        int PMPI_Type_size_x(void* type, long* size) { *size = 1; return 0; }
        int MPI_Send() { return 0; }
    """ + "".join(f"int PMPI_{name}() {{ return 0; }}" for name in unused.split())
    here = ["-L.", "-Wl,-rpath,$ORIGIN,--no-as-needed", "-lopen_mpi"]
    compile_library("libmpi", source, *here)
    source = """
        extern long ompi_mpi_byte, ompi_mpi_comm_world;
        int MPI_Send(const void*, int, void*, int, int, void*);
        int exchange() { return MPI_Send("abc", 3, &ompi_mpi_byte, 0, 0, &ompi_mpi_comm_world); }
    """
    compile_library("library", source, *here, "-lmpi")
    pysample("record", "--mpi", "-o", "out.prof", python(), "-c", CALLS_LIBRARY, "now")
    assert totals_of(report("out.prof")) == {"MPI_Send": [1, 3]}


def test_a_program_without_mpi_notices_nothing(pysample, script, python):
    program = script("""
        import ctypes, subprocess, time
        time.sleep(0.2)
        print(hasattr(ctypes.CDLL(None), "MPI_Send"), "memfd" in open("/proc/self/maps").read())
        subprocess.run("echo child | cat", shell=True, check=True)
    """)
    result = pysample("record", "--mpi", "-q", "-o", "out.prof", python(), "-u", program)
    assert result.stdout == "False False\nchild\n"
    assert "--mpi has seen no MPI library" in result.stderr


def test_a_forked_child_is_not_counted_twice(with_layer, report, mpi, script):
    program = script("""
        import os, time
        from mpi4py import MPI
        MPI.COMM_WORLD.Barrier()
        if os.fork() == 0:
            time.sleep(0.3)
            os._exit(0)
        os.wait()
    """)
    with_layer(mpi("openmpi4"), 2, program)
    assert totals_of(report("job"))["MPI_Barrier"] == [2, 0]


@pytest.mark.parametrize("options", [[], ["--nonblocking"]])
def test_stacks_show_the_call_and_not_the_layer(
    with_layer, pysample, mpi, script, tmp_path, options
):
    program = script("""
        import time
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 0:
            time.sleep(0.5)
        MPI.COMM_WORLD.Barrier()
    """)
    with_layer(mpi("openmpi4"), 2, program, options=options)
    pysample("convert", "job", "-o", "out.txt")
    assert read_collapsed(tmp_path / "out.txt").having("MPI_Barrier").samples > 0
    text = (tmp_path / "out.txt").read_text()
    assert "pysample_mpi" not in text
    assert all(line.count("MPI_Barrier") <= 1 for line in text.splitlines())


def test_it_needs_a_command(pysample):
    result = pysample("record", "--mpi", "--pid", 1, check=False)
    assert result.returncode == 2 and "needs a command" in result.stderr
