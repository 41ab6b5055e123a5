"""Rank 1 waits for a message that never comes, and the others wait for rank 1: `stuck`.

    timeout 5 mpiexec -n 4 pysample record -o profiles/ -- python3 examples/deadlock.py
    pysample report profiles/

While it runs, `pysample dump --pid` of mpiexec shows the same. With --healthy the tags match.
"""

import sys

from mpi4py import MPI


def exchange(comm: MPI.Comm, tag: int) -> None:
    if comm.rank == 0:
        comm.send("boundary", dest=1, tag=7)
    elif comm.rank == 1:
        comm.recv(source=0, tag=tag)
    comm.Barrier()


if __name__ == "__main__":
    if MPI.COMM_WORLD.rank == 0:
        print("exchanging", flush=True)
    exchange(MPI.COMM_WORLD, 7 if "--healthy" in sys.argv else 8)
