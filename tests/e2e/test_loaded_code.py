"""Code that a program loads or generates while it runs."""

import re

import pytest

from support.processes import wait_until
from support.tools import conda_tool, system_tool

LIBRARIES = 3000
SOURCE = """
    static __attribute__((noinline)) void work_NUMBER(int millions) {
      for (volatile int i = 0; i < millions * 1000000; ++i);
    }
    void enter(int millions) { work_NUMBER(millions); __asm__(""); }
"""
BUILD_ID = b"build id of a NUMBER"
# Each copy has its own number in its file name, its build id, its function's name and the name of
# the Python function that calls it. Most copies are gone before a slow pysample can name them, so
# each thousandth runs 500 times as long.
PROGRAM = """
    import _ctypes, ctypes, pathlib, sys, types
    original = pathlib.Path("original.so").read_bytes()
    def call(path, millions):
        library = ctypes.CDLL(path)
        library.enter(millions)
        _ctypes.dlclose(library._handle)
    callers = []
    for count in range(int(sys.argv[1])):
        number = f"{count:06}"
        copy = pathlib.Path(f"lib{number}.so").absolute()
        copy.write_bytes(original.replace(b"NUMBER", number.encode()))
        name = f"call_{number}"
        code = call.__code__.replace(co_name=name, co_qualname=name)
        callers.append(types.FunctionType(code, globals()))
        callers[-1](str(copy), 500 if count % 1000 == 999 else 1)
"""


@pytest.mark.sanitized
def test_thousands_of_libraries_keep_their_own_names(record, run, script, python):
    options = ["-shared", "-fPIC", f"-Wl,--build-id=0x{BUILD_ID.hex()}", "-o", "original.so"]
    run([system_tool("cc"), script(SOURCE, "work.c"), *options])
    named = set()
    for stack in record("-r", 1000, python(), script(PROGRAM), LIBRARIES):
        text = " ".join(f"{frame.name} {frame.file}" for frame in stack.frames)
        numbers = set(re.findall(r"\b(?:call_|work_|lib)(\d{6})\b", text))
        assert len(numbers) <= 1, text
        if stack.names[-1].startswith("work_"):
            named |= numbers
    # Unloaded libraries are forgotten a few hundred at a time, and naming must go on after that.
    assert named >= {f"{count:06}" for count in range(999, LIBRARIES, 1000)}


def test_dump_names_numba_functions(pysample, target):
    source = """
        import numba
        @numba.njit
        def spin(n):
            print("ready")
            total = 0.0
            while n: total += total ** 0.3 + 1
            return total
        spin(1)
    """
    program = target(source, python=conda_tool("mpich", "python"), env={"PYTHONUNBUFFERED": 1})
    assert program.read_line() == "ready"

    # The thread's native frames can be read only once it has left print and has a CPU.
    def dump_in_spin():
        stack = pysample("dump", "--pid", program.pid).stdout
        return "__main__::spin" in stack and stack

    stack = wait_until(dump_in_spin, "numba's frame", 30)
    assert "[native stack cut]" not in stack
