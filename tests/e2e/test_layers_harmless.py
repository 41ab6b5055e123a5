"""What `--memory` and `--mpi` preload must not change a program, its children, or the host."""

import os
from pathlib import Path

import pytest

from support.tools import ENVS, require, system_tool

LAYERS = ["--memory", "--mpi"]
CHURN = """
    #include <stdlib.h>
    static volatile long seen;
    long churn(void) {
        for (int step = 0; step < 5; ++step) {
            char* volatile block = malloc(64 << 20);
            block[0] = 1;
            free(block);
        }
        return seen;
    }
"""
UCX = """
    int ucm_set_event_handler(int events, int priority, void* handler, void* argument);
    static void on_unmap(int type, size_t* event, void* unused) { seen += event[1] >= 64 << 20; }
    int begin(void) { return ucm_set_event_handler(1 << 17, 0, on_unmap, 0); }
"""
OPEN_MPI = """
    extern char opal_memory_base_framework;
    int opal_init(int*, char***), mca_base_framework_open(void*, int);
    int opal_mem_hooks_register_release(void* handler, void* argument);
    static void on_unmap(void* start, size_t size, void* unused) { seen += size >= 64 << 20; }
    int begin(void) {
        return opal_init(0, 0) || mca_base_framework_open(&opal_memory_base_framework, 0) ||
               opal_mem_hooks_register_release(on_unmap, 0);
    }
"""


@pytest.mark.parametrize("library", ["UCX", "Open MPI 5"])
def test_network_libraries_hear_of_every_release(run, pysample, python, script, library):
    if library == "UCX":
        source, flags = UCX, ["-l:libucm.so.0", "-l:libucs.so.0"]
    else:
        folder = require(ENVS / "openmpi/lib", "scripts/install-envs openmpi")
        source, flags = OPEN_MPI, [folder / "libopen-pal.so", f"-Wl,-rpath,{folder}"]
    # With libc first, as in an mpi4py that was built from source, the libraries' search for libc's
    # munmap starts again at the preloaded ones.
    path = script(CHURN + source, "probe.c")
    compiler = [system_tool("cc"), "-shared", "-fPIC", "-Wl,--no-as-needed"]
    run([*compiler, path, "-lc", *flags, "-o", "probe.so"])
    program = (
        "import ctypes; probe = ctypes.CDLL('./probe.so'); print(probe.begin(), probe.churn())"
    )
    assert run([python(), "-c", program]).stdout == "0 5\n"
    assert pysample("record", "--memory", "-o", "p.prof", python(), "-c", program).stdout == "0 5\n"


CHILD = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    int main(int count, char** words) {
        char* volatile block = malloc(100);
        munmap(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
        free(block);
        puts("ran");
        return count > 1 ? block[0] : 3;
    }
"""
OWN_OPTIONS = 'const char* __asan_default_options(void) { return "exitcode=7"; }'
CHILDREN = {
    "musl": ("musl-gcc", [], ""),
    "static": ("cc", ["-static"], ""),
    "address": ("cc", ["-fsanitize=address"], ""),
    "address with its own options": ("cc", ["-fsanitize=address"], OWN_OPTIONS),
    "leak": ("cc", ["-fsanitize=leak"], ""),
    "undefined": ("cc", ["-fsanitize=undefined"], ""),
}


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("kind", CHILDREN)
def test_other_children_run_as_they_would_alone(run, pysample, python, script, kind, layer):
    compiler, flags, more = CHILDREN[kind]
    run([system_tool(compiler), *flags, script(CHILD + more, "child.c"), "-o", "child"])
    program = script("""
        import os, subprocess, sys
        def show(*words, **variables):
            result = subprocess.run(words, capture_output=True, env=os.environ | variables)
            errors = b"use-after-free" in result.stderr or result.stderr
            print(result.returncode, result.stdout, errors)
        show("./child")
        if sys.argv[1] == "address":
            show("./child", ASAN_OPTIONS="detect_leaks=0")
            show("./child", "wrongly")
    """)
    alone = run([python(), program, kind]).stdout
    assert alone.startswith("3 b'ran\\n' b''")
    assert pysample("record", layer, "-o", "p.prof", python(), program, kind).stdout == alone


def test_children_that_are_killed_early_leave_nothing(run, binary, python, script):
    program = script("""
        import os, random, time
        random.seed(1)
        for _ in range(1000):
            if (pid := os.fork()) == 0:
                block = bytearray(100_000)
                time.sleep(1)
                os._exit(0)
            time.sleep(random.uniform(0, 0.0008))
            os.kill(pid, 9)
            os.waitpid(pid, 0)
        time.sleep(0.1)
        print(os.stat(os.environ["PYSAMPLE_MEMORY_TABLES"].split()[0]).st_blocks * 512)
    """)

    def orphaned_segments():
        rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
        return {row[1] for row in rows if row[6] == "0" and int(row[7]) == os.geteuid()}

    before = orphaned_segments()
    printed = run([binary, "record", "--memory", "-o", "p.prof", python(), program]).stdout
    assert orphaned_segments() <= before
    assert int(printed) < 8 << 20, "the tables of ended children are given back"


def test_a_program_goes_on_once_pysample_has_gone(start, binary, python, script):
    program = script("""
        import os, subprocess, sys
        print("ready", flush=True)
        sys.stdin.readline()
        if os.fork() == 0:
            os._exit(len(bytearray(7 << 20)) >> 20)
        spawned = subprocess.check_output([sys.executable, "-c", "print(len(bytes(1 << 20)))"])
        print(os.wait()[1] >> 8, int(spawned), flush=True)
    """)
    job = start([binary, "record", "--memory", "-o", "p.prof", python(), program])
    assert job.read_line() == "ready"
    job.kill()
    job.wait()
    job.stdin.write("\n")
    job.stdin.flush()
    assert job.read_line() == f"7 {1 << 20}"


def test_a_limit_on_the_size_of_files(run, binary, report, python):
    def record_under(limit):
        limited = [system_tool("prlimit"), f"--fsize={limit}", binary]
        program = "import time; block = bytes(9 << 20); time.sleep(0.2)"
        return run(
            [*limited, "record", "--memory", "-o", "p.prof", python(), "-c", program], check=False
        )

    assert record_under(100 << 20).returncode == 0
    assert report("p.prof")["allocations"][0]["peak_bytes"] >> 20 == 9
    refusal = record_under(1 << 20)
    assert refusal.returncode != 0 and "`ulimit -f` of at least" in refusal.stderr
