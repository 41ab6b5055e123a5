"""However Python was built, packed, started or confined."""

import shutil
import sys

import pytest

from support.tools import system_tool, venv_tool

# The work is measured in CPU time, so that it lasts longer when a loaded machine delays pysample.
WORK = """
import os, sys, time
def work():
    end = time.process_time() + 0.3
    while time.process_time() < end: pass
"""
WAIT = "import sys\ndef wait(): print('ready', flush=True); sys.stdin.readline()\nwait()"

HOST = """
#include <Python.h>
#include <dlfcn.h>
__attribute__((noinline)) int run_model(const char* code) { return PyRun_SimpleString(code) + 1; }
int main(int argc, char** argv) {
  if (argc > 2 && !dlopen(argv[2], RTLD_NOW | RTLD_LOCAL)) return 2;
  Py_Initialize();
  return run_model(argv[1]) - 1;
}
"""


@pytest.fixture
def embed(run, script, python, tmp_path):
    """embed(*linker options) builds a program around Debian's Python."""

    def build(*link):
        query = "import sysconfig as s; print(*map(s.get_config_var, ('INCLUDEPY', 'LDVERSION')))"
        include, version = run([python(), "-c", query]).stdout.split()
        options = [word.format(version) for word in link]
        run(
            [
                system_tool("cc"),
                "-O1",
                f"-I{include}",
                script(HOST, "host.c"),
                *options,
                "-o",
                "host",
            ]
        )
        return tmp_path / "host"

    return build


STATIC = ["-no-pie", "-l:libpython{}.a", "-lm", "-lz", "-lexpat"]


@pytest.mark.parametrize(
    "link",
    [["-lpython{}"], [*STATIC, "-Wl,-E"], STATIC],
    ids=["shared", "static", "static without exports"],
)
def test_embedded(record, embed, link):
    stacks = record(embed(*link), WORK + "work()").having("work")
    # Without exports, Python's built-ins count as the program's own code, which is never stopped.
    whole = type(stacks)(stack for stack in stacks if "[native stack cut]" not in stack.names)
    assert whole.commonest.names[:4] == ["main", "run_model", "<module>", "work"]


def test_stripped_and_without_exports_is_named_as_such(pysample, embed):
    result = pysample("record", embed(*STATIC, "-s"), WORK + "work()")
    assert "no symbols" in result.stderr


def test_libpython_mapped_twice_and_under_another_name(record, embed, run, tmp_path):
    host = embed("-lpython{}")
    [library] = [word for word in run(["ldd", host]).stdout.split() if "/libpython" in word]
    copy = shutil.copy(library, tmp_path / "libpython-copy.so")
    assert record(host, WORK + "work()", copy).having("run_model", "work")
    renamed = shutil.copy(library, tmp_path / "libscripting.so")
    assert record(host, WORK + "work()", env={"LD_PRELOAD": renamed}).having("run_model", "work")


def test_pyinstaller(record, run, script, tmp_path):
    source = script(WORK + "work()", "frozen.py")
    options = ["--onefile", "--noupx", "--log-level", "WARN"]
    run([venv_tool("pyinstaller"), *options, source], env={"PYINSTALLER_CONFIG_DIR": tmp_path})
    assert record(tmp_path / "dist/frozen").having("<module>", "work")


def test_a_deleted_interpreter(attach, python, tmp_path):
    shutil.copy(python(), tmp_path / "python3")
    stacks = attach(["./python3", "-c", WAIT], before=(tmp_path / "python3").unlink)
    assert stacks.having("wait", "{method 'readinto' of '_io.FileIO' objects}", "read")


def test_a_deleted_libpython(attach, embed, run, tmp_path):
    host = embed("-lpython{}")
    [library] = [word for word in run(["ldd", host]).stdout.split() if "/libpython" in word]
    copy = tmp_path / shutil.copy(library, tmp_path)
    stacks = attach([host, WAIT], before=copy.unlink, env={"LD_LIBRARY_PATH": tmp_path})
    assert stacks.having("run_model", "wait", "read")


@pytest.mark.parametrize("name", ["3.8", "debian", "3.14"])
def test_in_namespaces_of_its_own(attach, run, script, python, tmp_path, name):
    library = (
        "static __attribute__((noinline)) void hidden() { pause(); } void enter() { hidden(); }"
    )
    run([system_tool("cc"), "-w", "-shared", "-fPIC", script(library, "a.c"), "-o", "libinside.so"])
    (tmp_path / "inside").mkdir()
    program = script("""
        import ctypes, threading, time
        def call(): ctypes.CDLL("inside/libinside.so").enter()
        threading.Thread(target=call, name="caller").start()
        time.sleep(0.1)
        print("ready", flush=True)
    """)
    # The library exists only in the container's view of the file system.
    steps = f"mount -t tmpfs none inside && mv libinside.so inside && exec {python(name)} {program}"
    confined = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "sh", "-c", steps]
    assert attach(confined).having("call", "enter", "hidden", "pause")


SHIM = """
    #!/usr/bin/env bash
    set -e
    version=$(basename "$(dirname "$0")")
    exec env SHIM_VERSION="$version" {python} "$@"
"""


@pytest.mark.parametrize("way", ["env", "shim", "script", "uv"])
def test_launched_through_other_programs(record, script, python, tmp_path, way):
    shim = script(SHIM.format(python=python()), "shim")
    shim.chmod(0o755)
    words = {
        "env": ["env", "A=1", python()],
        "shim": [shim],
        "script": ["sh", "-c", f'sleep 0.1; {python()} "$1"; true', "sh"],
        "uv": [venv_tool("uv"), "run", "--offline", "--no-project", "--python", sys.executable],
    }[way]
    stacks = record("--", *words, script(WORK + "work()"), env={"UV_CACHE_DIR": tmp_path / "uv"})
    assert stacks.having("<module>", "work")


@pytest.mark.sanitized
def test_exec_into_another_python(record, script, python):
    second = script(WORK + "def after(): work()\nafter()")
    first = script(WORK + "def before(): work()\nbefore()\nos.execv(sys.argv[1], sys.argv[1:])")
    stacks = record(python("3.8"), first, python("3.14"), second)
    assert stacks.having("before", "work") and stacks.having("after", "work")


CHILDREN = """
import multiprocessing, sys
def first(): work()
def second(): work()
if __name__ == "__main__":
    for task in first, second:
        child = multiprocessing.get_context(sys.argv[1]).Process(target=task)
        child.start()
        child.join()
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("name", ["3.7", "debian", "3.14"])
def test_short_lived_children(record, script, python, name, method):
    stacks = record(python(name), script(WORK + CHILDREN), method)
    assert stacks.having("first", "work") and stacks.having("second", "work")


def test_no_subprocesses(record, script, python):
    stacks = record("--no-subprocesses", python(), script(WORK + CHILDREN), "fork")
    assert stacks.having("BaseProcess.join") and not stacks.having("work")


@pytest.mark.alone
def test_a_script_of_50_ms(record, python):
    assert record(python(), "-c", "import time\ndef brief(): time.sleep(0.05)\nbrief()").having(
        "brief"
    )


def test_libraries_that_take_each_others_place(record, run, script, python):
    for name in "alpha", "omega":
        source = script(f"void {name}() {{ for (volatile int i = 0; i < 3000000; ++i); }}", "a.c")
        run([system_tool("cc"), "-shared", "-fPIC", source, "-o", f"lib{name}.so"])
    program = script("""
        import _ctypes, ctypes, time
        def call(name):
            library = ctypes.CDLL(f"./lib{name}.so")
            library[name]()
            _ctypes.dlclose(library._handle)
        def with_alpha(): call("alpha")
        def with_omega(): call("omega")
        end = time.monotonic() + 1
        while time.monotonic() < end:
            with_alpha()
            with_omega()
    """)
    stacks = record("-r", 1000, python(), program)
    assert stacks.having("with_alpha", "alpha") and stacks.having("with_omega", "omega")
    assert not stacks.having("with_alpha", "omega") and not stacks.having("with_omega", "alpha")


@pytest.mark.parametrize("launched", [True, False])
@pytest.mark.sanitized
def test_a_program_whose_main_thread_has_exited(attach, record, script, python, launched):
    program = script("""
        import ctypes, os, sys, threading, time
        def work():
            time.sleep(0.1)
            import hashlib
            print("ready", flush=True)
            hashlib.pbkdf2_hmac("sha1", b"", b"", int(sys.argv[1]))
            os._exit(0)
        threading.Thread(target=work).start()
        ctypes.CDLL(None).pthread_exit(None)
    """)
    stacks = record(python(), program, 10**6) if launched else attach(program, 10**9)
    assert stacks.having("work", "PKCS5_PBKDF2_HMAC")


WAIT_FOR_RANK_1 = """
    import os, sys, time
    {prepare}
    from mpi4py import MPI
    MPI.COMM_WORLD.Barrier()
    if MPI.COMM_WORLD.rank == 1:
        print("ready", flush=True)
        time.sleep(120)
    MPI.COMM_WORLD.Barrier()
"""


@pytest.mark.parametrize("title", ["solver", "x=" * 500], ids=["short", "long"])
@pytest.mark.sanitized
def test_ranks_that_have_set_their_title(start, pysample, report, mpi, script, title):
    stack = mpi("wheel")
    prepare = f"import setproctitle; setproctitle.setproctitle({title!r})"
    program = script(WAIT_FOR_RANK_1.format(prepare=prepare))
    job = start([*stack.mpiexec(2), stack.python, program])
    assert job.read_line() == "ready"
    pysample("record", "--pid", job.pid, "-d", 0.3, "-o", "p/")
    assert [process["rank"] for process in report("p")["processes"]] == [0, 1]


def test_waits_in_mpi_are_a_finding_even_if_the_ranks_are_unknown(
    start, pysample, report, mpi, script
):
    stack = mpi("wheel")
    prepare = (
        "import ctypes, setproctitle, mpi4py.MPI; setproctitle.setproctitle('solver'); "
        "ctypes.CDLL(None).clearenv()"
    )
    job = start([*stack.mpiexec(2), stack.python, script(WAIT_FOR_RANK_1.format(prepare=prepare))])
    assert job.read_line() == "ready"
    pysample("record", "--pid", job.pid, "-d", 1.5, "-o", "out/")
    assert report("out")["findings"]
