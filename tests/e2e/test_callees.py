"""Which callable a frame is calling, read from real interpreters by the programs in tests/tools."""

import itertools
import sys
import time
from collections import namedtuple

import pytest

from support.interpreters import CPYTHONS
from support.processes import TIME_LIMIT
from support.tools import ROOT

Callee = namedtuple("Callee", "kind function binary")
UNKNOWN = ("Unknown", "0")

# Each function that is marked with @shape runs in a thread of its own, first on a file that never
# blocks and then on one that always does. The program prints what each thread should be calling.
# Other callables lie on the value stack too, so that a wrong slot gives a wrong answer.
SHAPES = """
    import contextlib, ctypes, functools, io, os, sys, threading, types
    from os import read

    def address(built_in):
        get = ctypes.pythonapi.PyCFunction_GetFunction
        get.argtypes, get.restype = [ctypes.py_object], ctypes.c_void_p
        return get(built_in)

    def run(function, warm_up, blocked):
        for fd in [os.open("/dev/zero", os.O_RDONLY)] * warm_up + [blocked]:
            function(fd)

    def shape(kind="Compiled", target=address(read), name=None):
        def add(function):
            shapes.append(function)
            print(name or function.__name__, kind, target)
        return add

    def ignore(*arguments, **keywords):
        pass

    def trace(*_):
        return trace

    shapes = []
    ITERNEXT = object.__basicsize__ + 208  # The offset of tp_iternext.
    libc = ctypes.CDLL(None)
    FILE_READ = address(io.FileIO(os.devnull).read)
    ACQUIRE = address(threading.Lock().acquire)

    @shape()
    def plain(fd): read(fd, 1)

    @shape()
    def attribute(fd): os.read(fd, 1)

    @shape()
    def as_argument(fd): ignore(len, abs, [min, read(fd, 1 if fd else 2)], key=max)

    @shape()
    def in_loops(fd):
        for _ in [1]:
            for _ in range(1):
                while not ignore(len, read(fd, 1)): break

    @shape()
    def in_with(fd):
        with contextlib.suppress(), contextlib.suppress() as _:
            ignore(len, read(fd, 1))

    @shape()
    def in_try(fd):
        try:
            return ignore(len, read(fd, 1))
        finally:
            ignore()

    @shape()
    def in_except(fd):
        for _ in [1]:
            try:
                raise KeyError
            except OSError:
                pass
            except KeyError as error:
                ignore(len, read(fd, 1))

    @shape()
    def after_handlers(fd):
        for _ in [1]:
            with contextlib.suppress(KeyError):
                try:
                    raise KeyError
                except OSError as error:
                    continue
                finally:
                    ignore()
            ignore(len, read(fd, 1))

    IN_FINALLY = ("Unknown", 0) if sys.version_info < (3, 9) else ()

    @shape(*IN_FINALLY)
    def in_finally(fd):
        try:
            ignore()
        finally:
            ignore(len, read(fd, 1))

    @shape(*IN_FINALLY)
    def in_finally_while_raising(fd):
        with contextlib.suppress(KeyError):
            try:
                {}[0]
            finally:
                ignore(len, read(fd, 1))

    def generator(fd):
        for _ in [1]:
            ignore(len, (yield), read(fd, 1))

    @shape(name="generator")
    def in_generator(fd): list(generator(fd))

    async def items():
        yield 1

    class Manager:
        async def __aenter__(self): pass
        async def __aexit__(self, *_): pass

    async def coroutine(fd):
        async for _ in items():
            pass
        async with Manager():
            async for _ in items():
                ignore(len, await Manager().__aenter__(), read(fd, 1))

    @shape(name="coroutine")
    def in_coroutine(fd): list(coroutine(fd).__await__())

    @shape(name="<listcomp>" if sys.version_info < (3, 12) else None)
    def in_comprehension(fd): ignore(len, [ignore(abs, read(fd, size)) for size in [1]])

    @shape()
    def with_cells(fd):
        size = 1
        ignore(lambda: (fd, size), read(fd, size))

    @shape()
    def packed(fd): ignore(len, read(*[fd, 1]))

    @shape()
    def packed_with_mapping(fd): ignore(len, read(fd, *[1], **{}))

    @shape(target=FILE_READ)
    def method(fd):
        file = io.FileIO(fd, closefd=False)
        ignore(len, file.read(1))

    @shape(target=FILE_READ)
    def bound_method(fd):
        bound = io.FileIO(fd, closefd=False).read
        ignore(len, bound(1))

    @shape(target=FILE_READ)
    def descriptor(fd): ignore(len, io.FileIO.read(io.FileIO(fd, closefd=False), 1))

    @shape(target=ACQUIRE)
    def keywords(fd):
        lock = threading.Lock()
        if fd == BLOCKED: lock.acquire()
        ignore(len, lock.acquire(True, timeout=-1))

    # In some versions, these two put their first argument in their own slot during the call.
    OVERWRITTEN = ("None", 0)

    @shape(*OVERWRITTEN if sys.version_info < (3, 11) else ())
    def method_object(fd): types.MethodType(read, fd)(1)

    @shape(*OVERWRITTEN if (3, 9) <= sys.version_info < (3, 13) else ())
    def partial_of_one(fd): functools.partial(read, fd)(1)

    @shape()
    def partial_of_two(fd): functools.partial(read, fd, 1)()

    @shape(target=ctypes.c_void_p.from_address(id(map) + ITERNEXT).value)
    def slot_method(fd): map(read, [fd], [1]).__next__()

    @shape(target=0)
    def a_class(fd): ignore(len, list(map(read, [fd], [1])))

    @shape("Pointer", ctypes.cast(libc.read, ctypes.c_void_p).value)
    def pointer(fd): ignore(len, libc.read(fd, ctypes.create_string_buffer(1), 1))

    @shape("None", 0)
    def not_a_call(fd): ignore(len, *map(read, [fd], [1]), *[])

    # More than 255 arguments need an EXTENDED_ARG in 3.7 and 3.8. Later versions pack them.
    count = 250 if sys.version_info < (3, 7) else 300
    exec("def many_arguments(fd): max(" + "1, " * count + "key=functools.partial(read, fd))")
    shape(target=address(max))(many_arguments)

    BLOCKED, _ = os.pipe()
    if sys.argv[1] == "profiled":
        threading.setprofile(ignore)
    if sys.argv[1] == "traced":
        threading.settrace(trace)
    warm_up = {"cold": 0, "jit": 20000}.get(sys.argv[1], 200)
    for function in shapes:
        threading.Thread(target=run, args=(function, warm_up, BLOCKED), daemon=True).start()
    print("ready")
    sys.stdin.read()
"""

LIBRARY_CODE = """
    import dis, glob, json, os, sys, types, warnings

    def walk(code):
        yield code
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield from walk(constant)

    def expected(code):
        marks = ["."] * (len(code.co_code) // 2)
        first = None
        for unit, number in enumerate(code.co_code[::2]):
            name = dis.opname[number]
            first = unit if first is None else first
            if name in CALLS:
                marks[first : unit + 1] = "c" * (unit + 1 - first)
            first = first if name == "EXTENDED_ARG" else None
        return "".join(marks)

    CALLS = "CALL CALL_KW PRECALL CALL_METHOD CALL_FUNCTION CALL_FUNCTION_KW CALL_FUNCTION_EX"
    CALLS = CALLS.split()
    warnings.simplefilter("ignore")
    for pattern in sys.argv[1:]:
        for path in glob.glob(os.path.join(os.path.dirname(os.__file__), pattern)):
            with open(path, "rb") as file:
                for code in walk(compile(file.read(), path, "exec")):
                    handlers = getattr(code, "co_exceptiontable", b"")
                    print(code.co_stacksize, "x" + code.co_code.hex(), "x" + handlers.hex(),
                          expected(code))
"""


def minor_of(name):
    return 11 if name == "debian" else int(name[2:].strip("t"))


@pytest.fixture
def callees(run, binary):
    """callees(pid, is_final) gives the Callee of each thread, by its innermost function.

    Threads take a while to reach their calls, so it looks again until `is_final` accepts them.
    """

    def read_callees(pid, is_final):
        deadline = time.monotonic() + TIME_LIMIT
        while True:
            lines = run([binary.with_name("print_callees"), pid]).stdout.splitlines()
            rows = [line.split("\t") for line in lines]
            found = {name.split(".")[-1]: Callee(*fields) for name, *fields in rows}
            if is_final(found) or time.monotonic() > deadline:
                return found

    return read_callees


# 3.14 is not run with its JIT, which sometimes crashes on these threads by itself.
MODES = ["cold", "specialised", "profiled", "traced"]


@pytest.mark.parametrize(
    ("name", "mode"),
    [*itertools.product(["debian", *CPYTHONS], MODES), ("3.15", "jit")],
)
def test_calls_of_every_shape(target, python, callees, name, mode):
    program = target(SHAPES, mode, python=python(name), env={"PYTHON_JIT": int(mode == "jit")})
    lines = [line.split() for line in iter(program.read_line, "ready")]
    expected = {function: (kind, address) for function, kind, address in lines}
    assert len(expected) > 20
    if mode == "traced" and minor_of(name) >= 12:
        # INSTRUMENTED_LINE hides the first opcode of each line.
        expected = dict.fromkeys(expected, UNKNOWN)

    def answers(found):
        given = {function: found[function][:2] for function in expected if function in found}
        if mode == "jit":
            # ENTER_EXECUTOR can hide a function's first opcode. Any other answer must be right.
            return {key: expected[key] if given[key] == UNKNOWN else given[key] for key in given}
        return given

    assert answers(callees(program.pid, lambda found: answers(found) == expected)) == expected


@pytest.mark.parametrize("stack", ["openmpi4", "mpich"])
def test_mpi4py_methods_lead_to_its_binary(start, script, mpi, callees, stack):
    source = """
        import os, threading
        from mpi4py import MPI

        def method(): MPI.COMM_SELF.Recv(bytearray(1), source=0, tag=1)
        def bound(probe=MPI.COMM_SELF.Probe): probe(0, 2)
        for function in method, bound:
            threading.Thread(target=function).start()
        print(os.getpid(), flush=True)
    """
    pid = start([*mpi(stack).mpiexec(1), mpi(stack).python, script(source)]).read_line()

    def binaries(found):
        return [found[name].binary[:4] for name in ("method", "bound") if name in found]

    found = callees(pid, lambda found: binaries(found) == ["MPI.", "MPI."])
    assert binaries(found) == ["MPI.", "MPI."]
    assert found["method"].function != found["bound"].function


@pytest.mark.parametrize("name", ["debian", *CPYTHONS])
def test_calls_in_the_standard_library_are_found(run, binary, python, script, name):
    files = ["asyncio/*.py", "argparse.py", "contextlib.py", "subprocess.py", "tarfile.py"]
    lines = run([python(name), script(LIBRARY_CODE), *files]).stdout.splitlines()
    codes, expected = zip(*(line.rsplit(" ", 1) for line in lines), strict=True)
    tool = [binary.with_name("print_call_sites"), minor_of(name)]
    found = run(tool, input="\n".join(codes)).stdout.splitlines()

    # A contradiction, or a depth beyond co_stacksize, would make a whole code object unknown.
    assert [code for code, marks in zip(codes, found, strict=True) if marks[0] == "?"] == []
    pairs = list(zip("".join(expected), "".join(found), strict=True))
    assert ("c", ".") not in pairs and (".", "c") not in pairs
    # Some code cannot be reached, and before 3.9 the calls in finally clauses are unknown.
    assert pairs.count(("c", "?")) < 0.02 * pairs.count(("c", "c"))


@pytest.mark.parametrize("variant", ["3.14", "3.14t", "debian"])
def test_the_opcode_tables_are_those_of_the_interpreters(run, python, variant):
    names = {minor_of(name): name for name in [*CPYTHONS, "3.14", variant]}
    generator = ROOT / "scripts/generate_opcode_tables.py"
    tables = run([sys.executable, generator, *map(python, names.values())]).stdout
    assert tables == (ROOT / "src/cpython/opcode_tables.cpp").read_text()
