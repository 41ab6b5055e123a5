"""The names of built-ins, libraries, BLAS kernels, JIT code and MPI calls."""

import pstats
import re
from pathlib import Path

import pytest

from support.collapsed import parse_collapsed
from support.mpi import MPI_STACKS
from support.perf import needs_perf
from support.tools import EXAMPLES, conda_tool, system_tool

CALL = """
    import ctypes, sys
    def call():
        library = ctypes.CDLL(sys.argv[1])
        print("ready")
        library.enter()
    call()
"""
SOURCES = {
    "solver.c": """
        static __attribute__((noinline)) void relax(void) {
          for (volatile int i = 0;; ++i) i += 2;
        }
        void enter(void) { relax(); __asm__(""); }
    """,
    "solver.cpp": """
        template <int N> struct Grid { __attribute__((noinline)) static void relax(int) {
          for (volatile int i = 0;;) i = i + 2;
        } };
        extern "C" void enter() { Grid<3>::relax(1); __asm__(""); }
    """,
    "solver.f90": """
        module heat; contains; subroutine relax(); integer, volatile :: i
          do; i = i + 2; end do
        end subroutine; end module
        subroutine enter() bind(c); use heat; call relax(); end subroutine
    """,
}


@pytest.fixture
def build(run, script, tmp_path):
    def build_library(name, source, *options):
        compiler = {"c": "cc", "cpp": "c++", "f90": "gfortran"}[name.rpartition(".")[2]]
        options = ["-shared", "-fPIC", *options, "-o", "libsolver.so"]
        run([system_tool(compiler), script(source, name), *options])
        return tmp_path / "libsolver.so"

    return build_library


def main_rows(path):
    stats = pstats.Stats(str(path))
    return {key for key, row in stats.stats.items() if row[2] > 0.08 * stats.total_tt}


@pytest.mark.alone
def test_pstats_has_the_main_rows_of_cprofile(pysample, run, python, tmp_path):
    example = [EXAMPLES / "sort_sum_sleep.py", "--rounds", 8]
    run([python(), "-m", "cProfile", "-o", "exact.prof", *example])
    pysample("record", "-r", 500, "-o", "out.prof", python(), *example)
    rows = main_rows(tmp_path / "out.prof")
    assert rows == main_rows(tmp_path / "exact.prof")
    assert {"<built-in method builtins.sorted>", "<built-in method time.sleep>", "sum_squares"} == {
        key[2] for key in rows
    }


def test_stripped_code_is_grouped_by_function(attach, build, run):
    library = build("solver.c", SOURCES["solver.c"])
    address = re.search(r"0*(\w+) t relax", run(["nm", library]).stdout)[1]
    run(["strip", library])
    for _ in range(2):  # It is loaded at another address each time.
        # The first samples come before pysample knows whether it may take snapshots.
        leaves = {stack.names[-1] for stack in attach(CALL, library).having("enter")}
        assert leaves - {"[native stack cut]"} == {f"libsolver.so+0x{address}"}


@pytest.mark.parametrize(
    ("file", "name"),
    [("solver.c", "relax"), ("solver.cpp", "Grid<3>::relax"), ("solver.f90", "heat::relax")],
)
def test_a_separate_debug_file_gives_names_and_lines(
    pysample, target, build, run, tmp_path, file, name
):
    library = build(file, SOURCES[file], "-g")
    run(["objcopy", "--only-keep-debug", library, "libsolver.debug"])
    run(["objcopy", "--strip-all", "--add-gnu-debuglink=libsolver.debug", library])
    program = target(CALL, library)
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 0.2, "-o", "out.prof")
    assert (str(tmp_path / file), 2, name) in pstats.Stats(str(tmp_path / "out.prof")).stats


@pytest.mark.parametrize("kept", [[], ["-S", "--keep-symbol=relax"]], ids=["all", "fedora"])
def test_mini_debug_info_names_the_functions_of_a_stripped_library(attach, build, run, kept):
    # Fedora's find-debuginfo keeps only the functions that the library does not export.
    library = build("solver.c", SOURCES["solver.c"])
    run(["objcopy", "--only-keep-debug", library, "mini"])
    run(["objcopy", *kept, "mini"])
    assert ("enter" in run(["nm", "mini"]).stdout) == (not kept)
    run([system_tool("xz"), "mini"])
    run(["objcopy", "--strip-all", "--add-section=.gnu_debugdata=mini.xz", library])
    assert attach(CALL, library).having("call", "enter", "relax")


def test_a_library_in_the_place_of_one_that_was_never_sampled(record, build, script, python):
    build("solver.c", "int unused;").rename(script("", "libfirst.so"))
    source = "void enter(void) { for (volatile long i = 0; i < 300000000; ++i); }"
    program = script(f"""
        import _ctypes, ctypes, time
        first = ctypes.CDLL("./libfirst.so")
        import hashlib; hashlib.md5(bytes(10**8))  # new code, so the memory map is read
        _ctypes.dlclose(first._handle)
        ctypes.CDLL("{build("solver.c", source)}").enter()
    """)
    stacks = record(python(), program)
    assert stacks.having("<module>", "enter").commonest.frames[-1].file == "libsolver.so"


def test_assembly_without_unwind_rules_leaves_python_whole(attach, build):
    source = r"""
        __asm__(".globl enter; .type enter, @function; enter:"
                "lea pit+4096(%rip), %rsp; xor %ebp, %ebp; xor %ebx, %ebx; 1: jmp 1b;"
                ".size enter, .-enter; .lcomm pit, 8192");
    """
    stack = attach(CALL, build("solver.c", source)).commonest
    assert stack.names == ["<module>", "call", "[native stack cut]", "enter"]


@pytest.mark.parametrize("name", ["debian", "3.12"])
def test_openssls_assembly_is_unwound_through(attach, python, name):
    # Its SHA-512 for AVX2 is entered by a jump, and keeps its caller's frame in the red zone.
    source = """
        import hashlib
        data = bytes(1 << 22)
        print("ready")
        while True: hashlib.sha512(data)
    """
    stacks = attach(source, python=python(name))
    inside = [stack for stack in stacks if "libcrypto" in (stack.frames[-1].file or "")]
    assert inside
    for stack in inside:
        assert "[native stack cut]" not in stack.names
        assert "openssl_sha512" in stack.names[1]


def test_a_signal_handler_is_unwound_through(attach, build):
    source = """
        #include <signal.h>
        void handler(int number) { for (;;); }
        void enter(void) { signal(SIGUSR1, handler); raise(SIGUSR1); __asm__(""); }
    """
    stack = attach(CALL, build("solver.c", source, "-O1")).commonest
    assert stack.has("call", "enter", "raise", "handler")


@needs_perf
def test_openmp_workers_are_sampled_and_named(attach, build):
    source = """
        #define _GNU_SOURCE
        #include <omp.h>
        #include <pthread.h>
        void enter(void) {
          _Pragma("omp parallel num_threads(2)") {
            if (omp_get_thread_num()) pthread_setname_np(pthread_self(), "solver-1");
            for (;;);
          }
        }
    """
    stacks = attach(CALL, build("solver.c", source, "-fopenmp"), options=["-t"])
    assert not stacks.having("thread solver-1", "enter._omp_fn.0").commonest.python_frames


@pytest.mark.parametrize("name", ["debian", pytest.param("conda", marks=needs_perf)])
def test_numpy_shows_syrk_beneath_the_dot_line(record, python, name):
    interpreter = python() if name == "debian" else conda_tool("mpich", "python")
    example = EXAMPLES / "pairwise_distance.py"
    stacks = record(interpreter, example, "--seconds", 0.7, env={"OMP_NUM_THREADS": 2})
    stack = stacks.having("pairwise_distance", "cblas_dsyrk").commonest
    line = stack.frames[stack.names.index("pairwise_distance")].line
    assert "np.dot" in example.read_text().splitlines()[line - 1]
    if name == "conda":  # Its OpenBLAS has two executable segments, and kernels in assembly.
        # On a loaded machine, its threads mostly wait for each other instead.
        leaves = {each.names[-1] for each in stacks.having("pairwise_distance", "cblas_dsyrk")}
        assert any(re.fullmatch(r"dgemm_kernel_[A-Z0-9]+", leaf) for leaf in leaves)
        assert stacks.having("blas_thread_server", "dsyrk_kernel_L")


def test_numba_functions_are_named_in_workers_too(record):
    example = EXAMPLES / "pairwise_numba.py"
    environment = {"NUMBA_NUM_THREADS": 2}
    stacks = record("-t", conda_tool("mpich", "python"), example, "--seconds", 0.7, env=environment)
    loops = stacks.having("__main__::pairwise_distance::<parallel loop>")
    assert [stack for stack in loops if not stack.python_frames], "the workers"
    assert loops.having("thread MainThread", "main", "__main__::pairwise_distance")
    assert not loops.having("[native stack cut]")


@needs_perf
def test_a_cached_numba_loop_is_not_named_after_its_caller(run, record, script):
    program = script("""
        import time, numba
        @numba.njit(parallel=True, cache=True)
        def inner(n):
            total = 0.0
            for i in numba.prange(n): total += i ** 0.3
            return total
        @numba.njit(cache=True)
        def outer(n): return inner(n)
        outer(1)
        end = time.monotonic() + 0.3
        while time.monotonic() < end: outer(10**6)
    """)
    command = [conda_tool("mpich", "python"), program]
    run(command)
    names = {name for stack in record(*command) for name in stack.names if "parallel loop" in name}
    assert names and not [name for name in names if "outer" in name]


def test_a_perf_map_names_generated_code(attach):
    source = """
        import ctypes, mmap, os, platform, sys
        code = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC,
                         flags=mmap.MAP_PRIVATE)
        code.write(b"\\xeb\\xfe" if platform.machine() == "x86_64" else b"\\0\\0\\0\\x14")
        address = ctypes.addressof(ctypes.c_char.from_buffer(code))
        with open(f"/tmp/perf-{os.getpid()}.map", "w") as names:
            print(f"{address:x} 10 compiled loop", file=names)
        print("ready")
        ctypes.CFUNCTYPE(None)(address)()
    """
    try:
        assert attach(source).having("<module>", "compiled loop")
    finally:
        Path(f"/tmp/perf-{attach.pid}.map").unlink()


def test_pythons_perf_trampolines_add_no_frames(attach, python):
    source = "def spin():\n    print('ready')\n    while True: pass\nspin()"
    try:
        stacks = attach(source, python=python("3.13"), env={"PYTHONPERFSUPPORT": 1})
        assert stacks.commonest.names == ["<module>", "spin"]
    finally:
        Path(f"/tmp/perf-{attach.pid}.map").unlink()


@pytest.mark.parametrize("name", MPI_STACKS)
def test_mpi_calls_that_leave_by_a_tail_call(pysample, mpi, script, name):
    program = script("""
        import time
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        def complete(): MPI.Request.Waitall([comm.Ibarrier()])
        def leave(): MPI.Finalize()
        for step in complete, leave:
            time.sleep(0.4 * comm.rank)
            step()
    """)
    stack = mpi(name)
    pysample("record", "-o", "p/", "--", *stack.mpiexec(2), stack.python, program)
    stacks = parse_collapsed(pysample("convert", "p", "--rank", 0, "-fraw", "-o", "-").stdout)
    # On crowded cores a waiting rank hardly runs, and many of its samples have no native frames.
    stacks = type(stacks)(stack for stack in stacks if stack.names[-1] != "[native stack cut]")
    assert stacks.having("complete").commonest.has("Request.Waitall", "MPI_Waitall")
    assert stacks.having("leave").commonest.has("MPI_Finalize")
