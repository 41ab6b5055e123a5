"""What pip installs, in new environments outside the checkout. pip deletes its build folder."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from support.interpreters import find_python
from support.mpi import Mpi
from support.tools import EXAMPLES, ROOT

URL = f"git+{ROOT.as_uri()}"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
GLIBC = ("linux-vdso", "ld-linux", "libc.", "libm.")


@pytest.fixture(scope="session")
def pip(tmp_path_factory):
    """pip(python, *arguments) runs in a new environment of that Python, and gives its bin/."""
    # With the cache, a build takes seconds after the first, or after .ci/run's own.
    scratch = tmp_path_factory.mktemp("pip")
    variables = {"CCACHE_DIR": str(scratch / "cache"), **os.environ, "TMPDIR": str(scratch)}
    variables |= {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(scratch)}
    # The cache knows a compiler by its name, and pip would choose another name than CMake does.
    variables |= {"SKBUILD_BUILD_DIR": "build", "CXX": "c++"}

    def run_pip(python, *arguments):
        folder = tmp_path_factory.mktemp("venv")
        subprocess.run([find_python(python), "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", *arguments], check=True, cwd=folder, env=variables)
        return folder / "bin"

    return run_pip


@pytest.fixture(scope="session")
def wheel(pip):
    (path,) = pip("debian", "wheel", "--no-cache-dir", "--no-deps", URL).parent.glob("*.whl")
    return path


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.delenv("PYSAMPLE", raising=False)

    def output_of(*command):
        words = ["timeout", "120", *command]
        return subprocess.check_output(words, cwd=tmp_path, text=True, stdin=subprocess.DEVNULL)

    return output_of


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_profiles_the_mpi_example(pip, wheel, run, tmp_path, source):
    programs = pip("debian", "install", "-r", REQUIREMENTS, wheel if source == "wheel" else URL)
    stack = Mpi("openmpi5", programs / "mpiexec", programs / "python", tmp_path)
    example = shutil.copy(EXAMPLES / "slow_rank.py", tmp_path)
    run(*stack.mpiexec(2), programs / "pysample", "record", "-o", "p/", stack.python, example)
    result = json.loads(run(stack.python, "-m", "pysample", "report", "--json", "p"))
    assert [process["rank"] for process in result["processes"]] == [0, 1]
    assert "straggler" in [finding["kind"] for finding in result["findings"]]
    assert result["mpi"][0]["call"] == "MPI_Gather"


@pytest.mark.parametrize("python", ["3.8", "3.15"])
def test_one_wheel_serves_every_python(pip, wheel, run, python):
    source = """
import pysample, time
with pysample.profile() as run, pysample.task("nap"):
    time.sleep(0.3)
print(run.report().tasks[0].name)
"""
    assert run(pip(python, "install", wheel) / "python", "-c", source) == "nap\n"


def test_it_is_the_binary_and_needs_only_glibc(pip, wheel, run):
    programs = pip("debian", "install", wheel)
    binary = programs / "pysample"
    loaded = run("ldd", binary).splitlines()
    assert len(loaded) > 8
    assert all(f"{programs}/../lib/" in line or any(n in line for n in GLIBC) for line in loaded)
    assert run(binary, "--version").split()[1] == wheel.name.split("-")[1]
    show = "import os; print(os.path.isfile(os.environ['INTEL_LIBITTNOTIFY64']))"
    assert run(binary, "record", "--", programs / "python", "-c", show) == "True\n"
    assert "sampling profiler" in run("env", f"PATH={programs}:/usr/bin", "man", "pysample")


def test_no_file_names_a_folder_of_the_build(wheel, run, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    files = [*tmp_path.rglob("bin/pysample"), *tmp_path.rglob("*.so*")]
    headers = run("readelf", "--dynamic", *files)
    assert re.findall(r"R(?:UN)?PATH.*\[(.*)\]", headers) == ["$ORIGIN/../lib/pysample"]


def test_it_carries_the_licences(wheel):
    names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist() if "/licenses/" in name}
    assert {"LICENSE", "LGPL-3", "libdw1.txt", "libstdc++6.txt", "nlohmann-json3-dev.txt"} <= names
