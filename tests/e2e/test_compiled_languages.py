"""Names and lines of code that rustc, Cython and mypyc have compiled."""

import sys
import sysconfig

import pytest

from support.tools import system_tool, venv_tool

RUST = """
    pub mod partition {
        pub struct Grid<T>(pub T);
        pub trait Relax { fn relax(&mut self); }
        impl Relax for Grid<u64> {
            #[inline(never)]
            fn relax(&mut self) { loop { unsafe { std::ptr::write_volatile(&mut self.0, 1) } } }
        }
        #[inline(never)]
        pub fn sweep() { Grid(0u64).relax() }
    }
    #[no_mangle]
    pub extern "C" fn enter() { partition::sweep() }
"""


@pytest.mark.parametrize("options", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names_are_demangled(attach, run, script, options):
    method = "<solver::partition::Grid<u64> as solver::partition::Relax>::relax"
    run([system_tool("rustc"), "--crate-type=cdylib", *options, script(RUST, "solver.rs")])
    program = """
        import ctypes
        enter = ctypes.CDLL("./libsolver.so").enter
        print("ready")
        enter()
    """
    assert attach(program).having("<module>", "enter", "solver::partition::sweep", method)


CYTHON = """
    from libc.math cimport sin

    cdef double wave(long count) noexcept:
        cdef double total = 0
        cdef long i
        for i in range(count):
            total += sin(i)
        return total

    def run():
        print("ready")
        totals = [0]
        while True:
            totals[0] = wave(100000)
"""
WAVE_LINE = 7


@pytest.fixture
def cythonize(run, script):
    def build_module(*options, suffix="c"):
        source = script(CYTHON, "kernel.pyx")
        generated = source.with_suffix(f".{suffix}")
        run([venv_tool("cython"), "-3", *options, source.name])
        compiler = system_tool("cc" if suffix == "c" else "c++")
        include = "-I" + sysconfig.get_path("include")
        flags = ["-g", "-O1", "-shared", "-fPIC", include]
        run([compiler, *flags, generated.name, "-lm", "-o", "kernel.so"])
        return generated

    return build_module


@pytest.fixture
def profile_kernel(pysample, target, report):
    def profile():
        program = target("import kernel\nkernel.run()", python=sys.executable)
        assert program.read_line() == "ready"
        pysample("record", "--pid", program.pid, "-d", 0.5, "-r", 200, "-o", "out.prof")
        program.end()
        return report("out.prof")

    return profile


def places(rows):
    return [(row["function"], row["file"], row["line"]) for row in rows]


@pytest.mark.parametrize("kind", ["comments", "c++", "directives"])
def test_cython_lines_count_in_the_table_of_lines(cythonize, profile_kernel, tmp_path, kind):
    if kind == "directives":
        cythonize("--line-directives").unlink()
    else:
        cythonize(*["--cplus"] * (kind == "c++"), suffix="cpp" if kind == "c++" else "c")
    assert ("wave", str(tmp_path / "kernel.pyx"), WAVE_LINE) in places(profile_kernel()["lines"])


def test_cython_lines_are_not_taken_from_another_c_file(cythonize, profile_kernel):
    generated = cythonize()
    generated.write_text("\n" * 10 + generated.read_text())
    assert {function for function, _, _ in places(profile_kernel()["lines"])} == {"<module>"}


def test_a_variant_of_a_fused_function_has_the_functions_name(attach, run, script):
    source = """
        cimport cython

        def _relax(cython.floating value, cython.integral step):
            print("ready")
            while value:
                value = value * 31 % 1000003 + step
    """
    run([venv_tool("cython"), "-3", script(source, "solver.pyx").name])
    flags = ["-s", "-shared", "-fPIC", "-I" + sysconfig.get_path("include")]
    run([system_tool("cc"), *flags, "solver.c", "-lm", "-o", "solver.so"])
    stacks = attach("import solver\nsolver._relax(1.0, 1)", python=sys.executable)
    assert stacks.having("<module>", "{built-in method solver._relax}")
    assert not [name for stack in stacks for name in stack.names if "fuse" in name]


def test_mypyc_names_are_decoded(attach, run, script):
    source = """
        class Grid:
            def __init__(self) -> None:
                print("ready")
                relax_for_ever()

        def relax_for_ever() -> None:
            value = 1
            while value:
                value = value * 31 % 1000003
    """
    run([venv_tool("mypyc"), script(source, "solver.py").name], env={"MYPYC_OPT_LEVEL": 0})
    stacks = attach("import solver\nsolver.Grid()", python=sys.executable)
    assert stacks.having("<module>", "Grid.__init__", "relax_for_ever")
    assert not [name for stack in stacks for name in stack.names if name.startswith("CPyDef")]
