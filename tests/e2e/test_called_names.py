"""Compiled and generated code has the names that the program calls it by."""

import sys
import sysconfig
from pathlib import Path

import nanobind
import numpy.f2py
import pybind11
import pytest

from support.perf import WITH_AND_WITHOUT_PERF
from support.tools import system_tool

PYTHON_HEADERS = f"-I{sysconfig.get_path('include')}"
# Each line of a program that goes through these rounds calls one thing for a while.
REPEAT = """
    import time
    def rounds():
        end = time.monotonic() + 0.15
        while time.monotonic() < end:
            yield
"""
BINDINGS = """
    static double spin(long count) {
      volatile double x = 1;
      while (count--) x = x * 1.0000001;
      return x;
    }
    struct Mesh { double refine(long count) { return spin(count); } };
    MODULE(solver, module) {
      module.def("assemble", [](long count) { return spin(count); });
      module.def("solve", [](long count) { py::gil_scoped_release free; return spin(count); });
      py::class_<Mesh>(module, "Mesh").def(py::init<>()).def("refine", &Mesh::refine);
    }
"""
NANOBIND = Path(nanobind.include_dir()).parent
BINDERS = {
    "pybind11": ("PYBIND11_MODULE", [f"-I{pybind11.get_include()}"]),
    "nanobind": (
        "NB_MODULE",
        [
            f"-I{NANOBIND}/include",
            f"-I{NANOBIND}/ext/robin_map/include",
            NANOBIND / "src/nb_combined.cpp",
        ],
    ),
}


@pytest.fixture
def callees(run, binary, script, report):
    def callees_of(source, interpreter=sys.executable, wrapper=()):
        program = script(REPEAT + source)
        run([*wrapper, binary, "record", "-r", 500, "-o", "out.prof", interpreter, program])
        text = program.read_text().splitlines()
        rows = [row for row in report("out.prof")["lines"] if row["file"] == str(program)]
        rows = [row for row in rows if "in rounds()" in text[row["line"] - 1]]
        return [row["callee"] for row in sorted(rows, key=lambda row: row["line"])]

    return callees_of


@WITH_AND_WITHOUT_PERF
def test_numpy_and_scipy(callees, wrapper):
    source = """
    import numpy as np
    from scipy.spatial import cKDTree
    from scipy.special import erf
    a = np.random.rand(50_000, 2)
    for _ in rounds(): np.sin(a)
    for _ in rounds(): erf(a)
    for _ in rounds(): np.concatenate([a, a])
    for _ in rounds(): np.append(a, 1)
    for _ in rounds(): cKDTree(a)
    """
    assert callees(source, wrapper=wrapper) == [
        "sin [numpy]",
        "erf [scipy]",
        "concatenate [numpy]",
        "append [numpy]",
        "cKDTree [scipy]",
    ]


@pytest.mark.parametrize("binder", BINDERS)
def test_stripped_bindings(run, script, callees, binder):
    macro, options = BINDERS[binder]
    start = f"#include <{binder}/{binder}.h>\nnamespace py = {binder};\n"
    source = script(start + BINDINGS.replace("MODULE", macro), "solver.cpp")
    flags = ["-std=c++17", "-shared", "-fPIC", "-s", "-fvisibility=hidden", PYTHON_HEADERS]
    run([system_tool("c++"), *flags, *options, source, "-o", "solver.so"], timeout=240)
    program = """
    import solver
    for _ in rounds(): solver.assemble(10**6)
    for _ in rounds(): solver.solve(10**6)
    for _ in rounds(): solver.Mesh().refine(10**6)
    """
    names = ["assemble", "solve", "Mesh.refine"]
    assert callees(program) == [f"{name} [solver]" for name in names]


def test_stripped_f2py(run, script, callees):
    source = """
        subroutine relax(count)
          integer :: count, i
          real(8), volatile :: x
          do i = 1, count; x = x + 1; end do
        end subroutine
    """
    run([sys.executable, "-m", "numpy.f2py", "-m", "heat", script(source, "heat.f90")])
    support = Path(numpy.f2py.get_include())
    flags = ["-shared", "-fPIC", "-s", f"-I{support}", f"-I{numpy.get_include()}", PYTHON_HEADERS]
    sources = ["heat.f90", "heatmodule.c", support / "fortranobject.c"]
    run([system_tool("gfortran"), *flags, *sources, "-o", "heat.so"])
    assert callees("    import heat\n    for _ in rounds(): heat.relax(10**6)") == ["relax [heat]"]


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.14"])
def test_generated_methods_have_their_class(callees, python, version):
    source = """
    from dataclasses import make_dataclass
    fields = [f"field{number}" for number in range(60)]
    Wide, Tall = (make_dataclass(name, fields, frozen=True) for name in ("Wide", "Tall"))
    for _ in rounds(): Wide(*fields)
    for _ in rounds(): Tall(*fields)
    """
    assert callees(source, python(version)) == ["Wide.__init__", "Tall.__init__"]


def test_code_that_a_library_generates_counts_for_the_calling_line(callees, tmp_path):
    library = tmp_path / "site-packages/maker.py"
    library.parent.mkdir()
    library.write_text(
        "def make(file):\n"
        "    text = 'def kernel():\\n  for i in range(99999): pass'\n"
        "    exec(compile(text, file, 'exec'), globals())\n"
        "    return lambda kernel=kernel: kernel()\n"
    )
    source = """
    import sys
    sys.path.append(sys.path[0] + "/site-packages")
    from maker import make
    hashed, text, named = map(make, ["/tmp/c" + "x7" * 25 + ".py", "<string>", "<generated-1>"])
    for _ in rounds(): hashed()
    for _ in rounds(): text()
    for _ in rounds(): named()
    """
    assert [callee is not None for callee in callees(source)] == [True] * 3
