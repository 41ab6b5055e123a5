"""`dump --core`: the stacks in the core files of the kernel and of gdb."""

import gzip
import json
import os
import random
import resource
import shutil
import signal
import struct
import sys
from pathlib import Path

import pytest

from support.interpreters import CPYTHONS
from support.tools import system_tool

LIBRARY = """
    void write_cell(int *cell) { *cell = 1; }
    void update_grid(int *cell) { write_cell(cell); }
    void call_back(void (*function)(void)) { function(); }
"""
PROGRAM = """
    import ctypes, os, sys, threading, time
    grid = ctypes.CDLL("./libgrid.so")
    def nap(started):
        started.set()
        time.sleep(1000)
    def solve(step, label="halo"):
        eval(sys.argv[1])
    started = threading.Event()
    threading.Thread(target=nap, args=[started], name="napper", daemon=True).start()
    started.wait()
    # Until its sleep begins, the thread runs or waits for a lock. The numbers are those of futex.
    [tid] = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    while open(f"/proc/self/task/{tid}/syscall").read().split()[0] in ("running", "202", "98"):
        time.sleep(0.001)
    solve(12)
"""
BAD_WRITE = "grid.update_grid(8)"
RANK_ONE = {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2}
PT_LOAD = 1


def kernel_writes_cores_here():
    """Many systems send cores to a service or a fixed folder, which a test cannot change."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    is_unlimited = resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
    return is_unlimited and pattern.startswith("core") and "/" not in pattern


WRITERS = ["gdb", "kernel"] if kernel_writes_cores_here() else ["gdb"]


@pytest.fixture
def build_library(run, script):
    def build(source=LIBRARY):
        path = script(source, "grid.c")
        run([system_tool("cc"), "-g", "-shared", "-fPIC", path, "-o", "libgrid.so"])

    return build


@pytest.fixture
def core_of(run, tmp_path):
    """core_of(command, writer) runs the command until it crashes, and gives the core's path."""

    def make_core(command, writer=WRITERS[-1], **options):
        if writer == "gdb":
            steps = ["-ex", "run", "-ex", "generate-core-file core", "-ex", "kill"]
            settings = ["-nx", "-batch", "--readnever", "-iex", "set auto-load off"]
            run([system_tool("gdb"), *settings, *steps, "--args", *command], **options)
        else:
            run(
                ["sh", "-c", 'ulimit -c unlimited; exec "$@"', "sh", *command],
                check=False,
                **options,
            )
        [core] = tmp_path.glob("core*")
        return core

    yield make_core
    for core in tmp_path.glob("core*"):
        core.unlink()


@pytest.fixture
def crash(core_of, build_library, script, python):
    """crash(expression, ...) gives the core of PROGRAM, which evaluates that in `solve`."""

    def crash_program(expression=BAD_WRITE, *, interpreter=None, flags=(), **options):
        build_library()
        command = [interpreter or python(), *flags, script(PROGRAM), expression]
        return core_of(command, **options)

    return crash_program


@pytest.fixture
def dump(pysample):
    return lambda core, *words: json.loads(pysample("dump", "-j", "--core", core, *words).stdout)


def functions(owner, *kinds):
    return [frame["function"] for frame in owner["frames"] if not kinds or frame["kind"] in kinds]


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.sanitized
def test_the_core_of_a_crashed_rank(pysample, dump, crash, writer):
    core = crash(writer=writer, env=RANK_ONE)
    result = dump(core, "--locals")
    [group] = result["groups"]
    [pid] = group["pids"]
    assert result["signal"] == {"number": 11, "name": "SIGSEGV", "tid": pid, "address": 8}
    assert (group["ranks"], result["warnings"]) == ([1], [])
    assert functions(group)[:2] == ["write_cell", "update_grid"]
    assert "ffi_call" in functions(group) and functions(group, "note") == []
    assert "[native stack cut]" not in functions(group)
    assert functions(group, "python") == ["<module>", "solve", "<module>"]
    assert {"step": "12", "label": "'halo'"} in [frame.get("locals") for frame in group["frames"]]
    assert group["threads"][1]["name"] == "napper" and "nap" in functions(group["threads"][1])

    text = pysample("dump", "--core", core).stdout
    assert text.startswith("rank 1 received SIGSEGV (Segmentation fault) for address 0x8 in thread")
    assert f"program1.py {BAD_WRITE}\n" in text and '"MainThread": received SIGSEGV' in text
    assert functions(dump(core, "--no-native")["groups"][0]) == ["<module>", "solve", "<module>"]


@pytest.mark.parametrize(
    ("name", "shared"), [*((name, False) for name in CPYTHONS), ("3.12", True)]
)
def test_each_interpreter(dump, crash, python, name, shared):
    [group] = dump(crash(interpreter=python(name, shared=shared)), "--locals")["groups"]
    assert functions(group)[:2] == ["write_cell", "update_grid"]
    [solve] = [frame for frame in group["frames"] if frame["function"] == "solve"]
    assert (solve["line"], solve["locals"]["step"]) == (7, "12")
    assert "nap" in functions(group["threads"][1])


def test_a_crash_in_another_thread_is_printed_first(pysample, crash):
    expression = "threading.Thread(target=os.abort, name='quitter').start() or time.sleep(100)"
    lines = pysample("dump", "--core", crash(expression)).stdout.splitlines()
    assert "received SIGABRT (Aborted) in thread" in lines[0]
    assert '"quitter": received SIGABRT' in next(line for line in lines if "  Thread" in line)


def test_the_stack_goes_on_beyond_a_signal_handler(dump, crash):
    [group] = dump(crash(flags=["-X", "faulthandler"]))["groups"]
    shown = [name for name in functions(group) if name in ("write_cell", "update_grid", "solve")]
    assert shown == ["write_cell", "update_grid", "solve"]


def test_a_call_through_a_null_pointer_shows_its_caller(dump, crash):
    [group] = dump(crash("grid.call_back(None)"))["groups"]
    assert functions(group)[0] == "call_back" and "solve" in functions(group)


def test_a_core_of_a_running_program_has_its_tasks_and_no_signal(dump, target, run, tmp_path):
    program = target("""
        import asyncio, sys
        async def stuck(): await asyncio.Event().wait()
        async def main():
            task = asyncio.create_task(stuck())
            await asyncio.sleep(0)
            print("ready")
            sys.stdin.readline()
        asyncio.run(main())
    """)
    assert program.read_line() == "ready"
    options = ["-nx", "-batch", "--readnever", "-ex", "generate-core-file core"]
    run([system_tool("gdb"), "-p", program.pid, *options])
    result = dump(tmp_path / "core")
    [group] = result["groups"]
    assert (result["signal"], group["pids"]) == (None, [program.pid])
    assert [functions(task) for task in group["suspended"]] == [["Event.wait", "stuck"]]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_changed_or_missing_library_lends_no_names(dump, crash, build_library, tmp_path, writer):
    core = crash(writer=writer)
    build_library(LIBRARY.replace("write_cell", "other_name"))
    for complaint in ("changed since", "missing"):
        result = dump(core)
        [warning] = result["warnings"]
        assert complaint in warning and "libgrid.so" in warning
        [group] = result["groups"]
        assert group["frames"][0]["library"] == "libgrid.so"
        assert "other_name" not in functions(group) and "solve" in functions(group)
        (tmp_path / "libgrid.so").unlink(missing_ok=True)


def test_a_missing_interpreter_leaves_the_native_frames(dump, crash, python, tmp_path):
    copy = Path(shutil.copy(python(), tmp_path / "python3"))
    core = crash(interpreter=copy)
    copy.unlink()
    result = dump(core)
    assert str(copy) in result["warnings"][0]
    assert functions(result["groups"][0])[:2] == ["write_cell", "update_grid"]


def with_notes_first(core):
    """The core's bytes in the kernel's order, which gdb does not keep."""
    data = core.read_bytes()
    (table,), (count,) = struct.unpack_from("Q", data, 32), struct.unpack_from("H", data, 56)
    entry = struct.Struct("IIQQQQQQ")
    result = bytearray(data[: table + count * entry.size])
    for index in range(count):
        kind, flags, offset, *addresses, size, length, align = entry.unpack_from(
            data, table + index * entry.size
        )
        assert (kind == PT_LOAD) == (index > 0)
        fields = (kind, flags, len(result), *addresses, size, length, align)
        entry.pack_into(result, table + index * entry.size, *fields)
        result += data[offset : offset + size]
    return result


@pytest.mark.sanitized
def test_a_cut_core_shows_what_remains(pysample, dump, crash, python):
    core = crash(interpreter=python("3.13"))
    whole = {thread["tid"]: functions(thread) for thread in dump(core)["groups"][0]["threads"]}
    data = with_notes_first(core)
    shown = set()
    for size in (len(data) - 20_000, len(data) * 9 // 10, len(data) // 2, 200_000):
        core.write_bytes(data[:size])
        result = dump(core, "--locals")
        assert "cut short" in result["warnings"][0] and result["signal"]["name"] == "SIGSEGV"
        for thread in result["groups"][0]["threads"]:
            names = {name for name in functions(thread) if not name.startswith("[")}
            assert names <= set(whole[thread["tid"]])
            shown |= names
    assert {"write_cell", "nap"} <= shown
    core.write_bytes(data[:1000])
    result = pysample("dump", "--core", core, check=False)
    assert result.returncode == 1 and "cut short" in result.stderr


@pytest.mark.sanitized
def test_damaged_headers_and_notes_do_no_harm(pysample, crash):
    core = crash()
    data = with_notes_first(core)
    core.write_bytes(data)
    chance = random.Random(1)
    for _ in range(10):
        start = data[:20_000]
        for _ in range(100):
            start[chance.randrange(64, len(start))] = chance.randrange(256)
        with core.open("r+b") as file:
            file.write(start)
        assert pysample("dump", "--locals", "--core", core, check=False).returncode in (0, 1)


def test_the_core_of_another_program(dump, core_of):
    result = dump(core_of(["sh", "-c", "kill -QUIT $$"]))
    assert result["signal"]["number"] == signal.SIGQUIT and "not Python" in result["warnings"][0]
    assert "kill" in functions(result["groups"][0])[0]


def test_a_file_that_is_no_core(pysample, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "core.gz").write_bytes(gzip.compress(b"\x7fELF"))
    os.mkfifo(tmp_path / "pipe")
    complaints = {
        "absent": "No such file",
        "empty": "ulimit -c",
        "core.gz": "is compressed",
        "pipe": "not a regular file",
        ".": "not a regular file",
        __file__: "not a core file",
        sys.executable: "not a core file",
    }
    for path, complaint in complaints.items():
        result = pysample("dump", "--core", path, check=False)
        assert (result.returncode, result.stdout) == (1, "") and complaint in result.stderr
    assert pysample("dump", "--core", "empty", "--pid", 1, check=False).returncode == 2
