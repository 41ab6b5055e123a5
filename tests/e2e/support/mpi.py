"""MPI installations by name, each with a Python that has mpi4py and NumPy."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.interpreters import find_python
from support.tools import conda_tool, require

MPI_STACKS = ["openmpi4", "openmpi5", "mpich"]

# Any user, any number of ranks, and messages through shared memory.
OPEN_MPI = "--allow-run-as-root --oversubscribe --mca pml ob1"
OPTIONS = {
    "openmpi4": f"{OPEN_MPI} --mca btl self,vader --mca oob_tcp_if_include lo",
    "openmpi5": f"{OPEN_MPI} --mca btl self,sm",
    "mpich": "-launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1"
    " -genv UCX_TLS self,sm -genv FI_PROVIDER tcp -genv FI_TCP_IFACE lo",
}


@dataclass(frozen=True)
class Mpi:
    name: str
    launcher: Path
    python: Path
    scratch: Path

    def mpiexec(self, ranks, spawns=False):
        """The words that start `ranks` copies of the command after them. Call once per job."""
        options = OPTIONS[self.name]
        if spawns:
            # Open MPI 4 shares no memory between a job and the one that it spawns.
            options = options.replace("self,vader", "self,vader,tcp --mca btl_tcp_if_include lo")
        words = [str(self.launcher), *options.split()]
        if self.name == "openmpi4":
            # Jobs that start together race to create a common session folder.
            words += ["--mca", "orte_tmpdir_base", tempfile.mkdtemp(dir=self.scratch)]
        return [*words, "-n", str(ranks)]


def find_mpi(name, scratch):
    if name in ("openmpi4", "wheel"):
        launcher = require("/usr/bin/mpiexec.openmpi", "scripts/install-packages test")
        # The tests' own environment has mpi4py from PyPI, which loads MPI only when it is imported.
        python = Path(sys.executable) if name == "wheel" else find_python("debian")
        return Mpi("openmpi4", launcher, python, scratch)
    environment = {"openmpi5": "openmpi", "mpich": "mpich"}[name]
    return Mpi(name, conda_tool(environment, "mpiexec"), conda_tool(environment, "python"), scratch)
