"""An MPI loop of bcast, scatter and gather, in which one slow rank makes the others wait.

    mpiexec -n 4 pysample record -o profiles/ -- python3 examples/slow_rank.py
    pysample flame profiles/

The slow rank spends its time in `refine`. The others spend theirs inside MPI.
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


def refine(cells: List[float]) -> List[float]:
    for _ in range(REFINING_PASSES):
        cells = [math.sqrt(cell * cell + 1e-3) for cell in cells]
    return cells


def step(comm: MPI.Comm, grid: List[List[float]], slow_rank: int) -> List[List[float]]:
    """Advances the grid, which has one row of cells per rank and lives on the root alone."""
    damping = comm.bcast(0.999 if comm.rank == ROOT else None, root=ROOT)
    cells = comm.scatter(grid, root=ROOT)
    cells = smooth(cells, damping)
    if comm.rank == slow_rank:
        cells = refine(cells)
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
    args = parser.parse_args()

    rows = comm.size if comm.rank == ROOT else 0
    grid = [[math.sin(row + cell) for cell in range(CELLS_PER_RANK)] for row in range(rows)]
    for _ in range(args.steps):
        grid = step(comm, grid, args.slow_rank)
    if comm.rank == ROOT:
        print(f"{args.steps} steps on {comm.size} ranks, total {sum(map(sum, grid)):.3f}")


if __name__ == "__main__":
    main()
