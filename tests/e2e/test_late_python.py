"""Compiled programs that compute before they start Python, or start it more than once."""

import pytest

from support.tools import system_tool

# Each argument is a step: `compute`, `unload`, or a script to run in a new interpreter.
HOST = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

__attribute__((noinline)) void host_solver(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
    for (volatile int i = 0; i < 1000000; ++i);
}

int main(int argc, char** argv) {
  void* python = NULL;
  for (int step = 1; step < argc; ++step) {
    if (strcmp(argv[step], "compute") == 0) {
      host_solver();
    } else if (strcmp(argv[step], "unload") == 0) {
      void* page = (void*)((size_t)dlsym(python, "_PyRuntime") & ~(size_t)0xffff);
      dlclose(python);
      // The next interpreter must be loaded elsewhere.
      mmap(page, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    } else {
      python = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
      ((void (*)(int))dlsym(python, START))(0);
      ((int (*)(const char*, void*))dlsym(python, "PyRun_SimpleStringFlags"))(argv[step], NULL);
      ((int (*)(void))dlsym(python, "Py_FinalizeEx"))();
    }
  }
}
"""


def work_in(function):
    return (
        f"import time\ndef {function}():\n end = time.process_time() + 0.5\n"
        f" while time.process_time() < end: pass\n{function}()"
    )


@pytest.fixture
def host(run, script, python, tmp_path):
    """host(*compiler options, start=a C expression for the entry point's name) builds HOST."""

    def build(*options, start='"Py_InitializeEx"'):
        query = "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'))"
        library = run([python(), "-c", query]).stdout.strip()
        words = [f'-DLIBRARY="{library}"', f"-DSTART={start}", script(HOST, "host.c")]
        options = [option.format(library) for option in options]
        run([system_tool("cc"), "-O1", *words, *options, "-ldl", "-o", "host"])
        return tmp_path / "host"

    return build


@pytest.mark.parametrize(
    "link", [[], ["-Wl,--no-as-needed", "-l:{}"]], ids=["loaded later", "started later"]
)
@pytest.mark.sanitized
def test_the_time_before_python_is_sampled(pysample, report, host, link):
    result = pysample("record", "-q", "-o", "out.prof", host(*link), "compute", work_in("first"))
    assert result.stderr == ""
    summary = report("out.prof")
    assert {"host_solver", "first"} <= {row["function"] for row in summary["functions"]}
    [process] = summary["processes"]
    assert process["user_s"] + process["system_s"] < 1.1 * process["wall_s"]
    assert process["wall_s"] > 0.8


def test_a_program_that_does_not_load_python_after_all_has_no_profile(pysample, host, tmp_path):
    result = pysample("record", "-o", "out.prof", host(), "compute")
    assert "ran no Python" in result.stderr
    assert not list(tmp_path.glob("*.prof*"))


def test_the_time_before_an_unforeseen_python_is_named(pysample, report, host):
    program = host(start='getenv("START")')
    steps = ["compute", work_in("first")]
    result = pysample("record", "-o", "out.prof", program, *steps, env={"START": "Py_InitializeEx"})
    assert "when it started Python; the profile begins there" in result.stderr
    [process] = report("out.prof")["processes"]
    assert process["user_s"] + process["system_s"] < process["wall_s"] + 0.1


@pytest.mark.parametrize("between", [[], ["unload"], ["unload", "compute"]], ids=str)
@pytest.mark.sanitized
def test_each_interpreter_has_its_frames(record, host, between):
    stacks = record(
        host(), work_in("first"), *between, work_in("second"), *between, work_in("third")
    )
    for function in "first", "second", "third":
        assert stacks.having("main", "<module>", function)
