"""An MPI loop of bcast, scatter and gather, in which one slow rank makes the others wait.

    mpiexec -n 4 pysample record -o profiles/ -- python3 examples/slow_rank.py
    pysample report profiles/

The slow rank spends its time in `refine`, and the others spend theirs inside MPI: a `straggler`.
With --rotate another rank is slow at each step. With --healthy all share that work.
"""

import argparse
import math
from typing import List

from mpi4py import MPI

ROOT = 0
CELLS_PER_RANK = 1000
SMOOTHING_PASSES = 20
REFINING_PASSES = 200


def smooth(cells: List[float], damping: float) -> List[float]:
    for _ in range(SMOOTHING_PASSES):
        cells = [damping * (left + right) / 2 for left, right in zip(cells, cells[1:] + cells[:1])]
    return cells


def refine(cells: List[float], passes: int) -> List[float]:
    for _ in range(passes):
        cells = [math.sqrt(cell * cell + 1e-3) for cell in cells]
    return cells


def step(comm: MPI.Comm, grid: List[List[float]], passes: int) -> List[List[float]]:
    """Advances the grid, which has one row of cells per rank and lives on the root alone."""
    damping = comm.bcast(0.999 if comm.rank == ROOT else None, root=ROOT)
    cells = comm.scatter(grid, root=ROOT)
    cells = smooth(cells, damping)
    cells = refine(cells, passes)
    return comm.gather(cells, root=ROOT) or []


def main() -> None:
    comm = MPI.COMM_WORLD
    parser = argparse.ArgumentParser(description="An MPI loop with one slow rank.")
    parser.add_argument("--steps", type=int, default=100, help="default: %(default)s")
    parser.add_argument(
        "--slow-rank",
        type=int,
        choices=range(comm.size),
        default=comm.size - 1,
        metavar="RANK",
        help="default: the last",
    )
    parser.add_argument("--passes", type=int, default=REFINING_PASSES, help="the slow rank's work")
    parser.add_argument("--rotate", action="store_true")
    parser.add_argument("--healthy", action="store_true")
    args = parser.parse_args()

    rows = comm.size if comm.rank == ROOT else 0
    grid = [[math.sin(row + cell) for cell in range(CELLS_PER_RANK)] for row in range(rows)]
    for number in range(args.steps):
        slow_rank = number % comm.size if args.rotate else args.slow_rank
        passes = args.passes if comm.rank == slow_rank else 0
        grid = step(comm, grid, args.passes // comm.size if args.healthy else passes)
    if comm.rank == ROOT:
        print(f"{args.steps} steps on {comm.size} ranks, total {sum(map(sum, grid)):.3f}")


if __name__ == "__main__":
    main()
