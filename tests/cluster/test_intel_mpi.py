"""Intel MPI and mpi4py, from their PyPI packages."""

import pytest

from cluster.ranks import MPI_PROGRAM, RANKS, check_ranks
from support.tools import ENVS, require


@pytest.mark.parametrize("where", ["in each rank", "around the launcher"])
def test_mpiexec(run, pysample, binary, script, tmp_path, where):
    launcher = require(ENVS / "impi/bin/mpiexec", "scripts/test-cluster")
    mpiexec = [launcher, "-launcher", "fork", "-genv", "I_MPI_FABRICS", "shm", "-n", RANKS]
    record = [binary, "record", "-o", "profiles/", "--"]
    launch = mpiexec + record if where == "in each rank" else record + mpiexec
    run([*launch, launcher.with_name("python"), script(MPI_PROGRAM)])
    check_ranks(pysample, tmp_path / "profiles", "[0-9a-f]{8}")
