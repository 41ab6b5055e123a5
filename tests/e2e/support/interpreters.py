"""Interpreters by name: "debian", the CPYTHONS, and the unsupported "2.7" and "pypy"."""

import subprocess
from pathlib import Path

from support.tools import conda_tool, require, system_tool

CPYTHONS = [f"3.{minor}" for minor in range(6, 16)] + ["3.14t"]
# conda-forge's 3.15 comes without a shared library.
SHARED_LIBPYTHONS = ["debian"] + [name for name in CPYTHONS if name != "3.15"]

LIBPYTHON_QUERY = """
from sysconfig import get_config_var as get
print("%s/libpython%s.so" % (get("LIBDIR"), get("LDVERSION")))
"""


def find_python(name):
    """The interpreter's own executable. In Debian's and conda-forge's, libpython is static."""
    if name == "debian":
        return require("/usr/bin/python3", "scripts/install-packages test")
    if name == "pypy":
        return conda_tool("pypy", "pypy3")
    return conda_tool(f"py{name}", "python")


def build_shared_python(name, folder):
    """Builds a program that acts as that interpreter, but loads it from libpython.so."""
    python = find_python(name)
    library = Path(subprocess.check_output([python, "-c", LIBPYTHON_QUERY], text=True).strip())
    require(
        library, "scripts/install-packages test" if name == "debian" else "scripts/install-envs"
    )
    program = folder / f"shared-python-{name}"
    source = Path(__file__).with_name("shared_python.c")
    options = [f'-DPREFIX="{python.parents[1]}"', f"-Wl,-rpath,{library.parent}"]
    subprocess.run([system_tool("cc"), source, library, *options, "-o", program], check=True)
    return program
