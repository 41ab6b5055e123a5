"""torchrun, with PyTorch's CPU build and its gloo backend."""

import pytest

from cluster.ranks import RANKS, TORCH_PROGRAM, check_ranks
from support.tools import conda_tool

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}
STATIC = ["--master-addr=127.0.0.1", "--master-port=29500"]
C10D = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--rdzv-id=run5"]


def torchrun(options):
    return [conda_tool("torch", "torchrun"), f"--nproc-per-node={RANKS}", *options]


@pytest.mark.parametrize(
    ("options", "job"), [(STATIC, "[0-9a-f]{8}"), (C10D, "run5")], ids=["static", "c10d"]
)
def test_in_each_rank(run, pysample, binary, script, tmp_path, options, job):
    rank = [binary, "record", "-o", "profiles/", "--", conda_tool("torch", "python")]
    run([*torchrun(options), "--no-python", *rank, script(TORCH_PROGRAM)], env=LOOPBACK)
    check_ranks(pysample, tmp_path / "profiles", job, wait="barrier")


def test_around_the_launcher(pysample, script, tmp_path):
    job = [*torchrun(C10D), script(TORCH_PROGRAM)]
    pysample("record", "-o", "profiles/", "--", *job, env=LOOPBACK)
    # torchrun is a Python program too, and has a file without a rank.
    [own] = [path for path in (tmp_path / "profiles").iterdir() if ".rank" not in path.name]
    own.unlink()
    check_ranks(pysample, tmp_path / "profiles", "run5", wait="barrier")
