"""What the MPI layer adds to an 8-byte ping-pong through mpi4py.

usage: ping_pong.py FOLDER_OF_ENVIRONMENTS
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = 3


def measure(launcher: list[str], python: str) -> list[float]:
    """The seconds of a round trip without the layer, and the share that the layer adds."""
    with tempfile.TemporaryDirectory() as folder:
        record = ["pysample", "record", "--mpi", "-q", "-o", f"{folder}/", "--", python]
        command = [
            *launcher,
            "-n",
            "2",
            *record,
            str(Path(__file__).with_name("ping_pong_ranks.py")),
        ]
        return list(map(float, subprocess.check_output(command, timeout=120).split()))


def main(environments: str) -> None:
    mpich, open_mpi = f"{environments}/mpich/bin", f"{environments}/openmpi/bin"
    hydra = "-launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -bind-to core"
    hydra += " -genv UCX_TLS self,sm -genv FI_PROVIDER tcp -genv FI_TCP_IFACE lo"
    shared_memory = ["--mca", "pml", "ob1", "--mca", "btl"]
    stacks = {
        "Open MPI 4": (["mpiexec.openmpi", *shared_memory, "self,vader"], "/usr/bin/python3"),
        "Open MPI 5": ([f"{open_mpi}/mpiexec", *shared_memory, "self,sm"], f"{open_mpi}/python"),
        "MPICH": ([f"{mpich}/mpiexec", *hydra.split()], f"{mpich}/python"),
    }
    for name, stack in stacks.items():
        seconds, added = zip(*(measure(*stack) for _ in range(RUNS)), strict=True)
        print(
            f"{name}: {statistics.median(seconds) * 1e6:.2f} us; --mpi adds"
            f" {statistics.median(added):.1%} ({min(added):.1%} to {max(added):.1%})"
        )


if __name__ == "__main__":
    main(sys.argv[1])
