"""A program whose ranks can be told apart by their stacks, and the checks on its files."""

import pstats
import re

from support.collapsed import read_collapsed

RANKS = 2
# The rank comes from the library, not from the variables that pysample reads.
_TAKE_TURNS = """
    import sys, time
    {set_up}

    def work_of_rank0():
        time.sleep(1)

    def work_of_rank1():
        time.sleep(1)

    def wait_for_the_other():
        barrier()

    assert size == 2
    barrier()
    for turn, work in enumerate([work_of_rank0, work_of_rank1]):
        if turn == rank:
            work()
            barrier()
        else:
            wait_for_the_other()
    if "--stay" in sys.argv:
        time.sleep(1.5)  # The last second of a killed job may be lost.
        open(f"ready{{rank}}", "w").close()
        time.sleep(240)
    {tear_down}
"""
MPI_PROGRAM = _TAKE_TURNS.format(
    set_up="""from mpi4py.MPI import COMM_WORLD as comm
    rank, size, barrier = comm.rank, comm.size, comm.Barrier""",
    tear_down="",
)
TORCH_PROGRAM = _TAKE_TURNS.format(
    set_up="""import torch.distributed as dist
    dist.init_process_group("gloo")
    rank, size, barrier = dist.get_rank(), dist.get_world_size(), dist.barrier""",
    tear_down="dist.destroy_process_group()",
)


def check_ranks(pysample, folder, job, *, wait="MPI_Barrier", complete=True):
    """Checks that the folder has a file per rank, of one job that fits the pattern `job`."""
    files = sorted(folder.iterdir())
    names = " ".join(path.name for path in files)
    assert re.fullmatch(rf"pysample\.({job})\.rank00\.prof pysample\.\1\.rank01\.prof", names)
    for rank, path in enumerate(files):
        pstats.Stats(str(path))
        output = folder.with_name("stacks.txt")
        result = pysample("convert", path, "--rank", rank, "-o", output)
        assert ("incomplete" not in result.stderr) == complete, result.stderr
        stacks = read_collapsed(output)
        assert stacks.having("<module>", f"work_of_rank{rank}")
        assert not stacks.having(f"work_of_rank{1 - rank}")
        assert stacks.having("<module>", "wait_for_the_other", wait)
