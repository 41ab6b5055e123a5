"""What the MPI layer adds to an 8-byte ping-pong through mpi4py.

usage: ping_pong.py FOLDER_OF_ENVIRONMENTS
"""

import statistics
import subprocess
import sys
import tempfile

# Runs with and without the layer take turns, since the machine's speed drifts.
PAIRS = 15
PROGRAM = """
import statistics, time
from mpi4py import MPI
world, buffer = MPI.COMM_WORLD, bytearray(8)
def round_trips(count):
    start = time.perf_counter()
    if world.rank == 0:
        for _ in range(count):
            world.Send(buffer, 1)
            world.Recv(buffer, 1)
    else:
        for _ in range(count):
            world.Recv(buffer, 0)
            world.Send(buffer, 0)
    return (time.perf_counter() - start) / count
seconds = statistics.median(round_trips(1000) for _ in range(400))
if world.rank == 0:
    print(seconds)
"""


def round_trip(launcher: list[str], python: str, *options: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        record = ["pysample", "record", "-q", "-o", f"{folder}/", *options]
        command = [*launcher, "-n", "2", *record, "--", python, "-c", PROGRAM]
        return float(subprocess.check_output(command, timeout=120))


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
        pairs = [(round_trip(*stack), round_trip(*stack, "--mpi")) for _ in range(PAIRS)]
        low, middle, high = statistics.quantiles(layer / plain - 1 for plain, layer in pairs)
        plain = statistics.median(pair[0] for pair in pairs)
        print(f"{name}: {plain * 1e6:.2f} us; --mpi adds {middle:.1%} ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main(sys.argv[1])
