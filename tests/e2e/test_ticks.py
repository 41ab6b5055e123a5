"""The ranks of a job are sampled at the same moments, and the gaps between those are random."""

import itertools
import statistics

from support.ticks import distances, read_ticks

INTERVAL = 10_000  # microseconds, at the default rate

# The ranks sleep, so that their samplers need not compete with them for the cores.
RANK = """
    import time
    from mpi4py import MPI
    MPI.COMM_WORLD.Barrier()
    time.sleep(2)
"""


def test_ranks_under_separate_profilers_tick_together(run, binary, mpi, script, tmp_path):
    stack = mpi("openmpi4")
    run([*stack.mpiexec(2), binary, "record", "-o", "profiles/", "--", stack.python, script(RANK)])
    first, second = map(read_ticks, (tmp_path / "profiles").glob("*.prof"))

    # By chance, about a fifth of the ticks would be this near.
    near = [distance < INTERVAL / 10 for distance in distances(first, second)]
    assert len(near) > 50
    assert statistics.mean(near) > 0.5

    # With equal gaps, a program with the same period could hide from every sample.
    for ticks in first, second:
        gaps = [later - earlier for earlier, later in itertools.pairwise(ticks)]
        lower_quartile, _, upper_quartile = statistics.quantiles(gaps)
        assert upper_quartile - lower_quartile > INTERVAL / 10
