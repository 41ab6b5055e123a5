"""Ranks on several hosts write to one folder. Each host is a set of namespaces."""

import json
import pstats
import time

import pytest

from support.collapsed import read_collapsed
from support.tools import system_tool

# Seconds by which each host's monotonic and boot clocks are ahead.
HOSTS = {"node-a": 0, "node-b": 3_000, "node-c": 9_000_000}
PROGRAM = """
    import os, socket, time

    def before(instant):
        time.sleep(max(0, instant - time.time()))

    def together():
        began = time.time()
        time.sleep(1)
        return began

    time.sleep(0.2)
    print(socket.gethostname(), os.getpid(), time.monotonic(), flush=True)
    before(float(input()))
    print(together())
"""


@pytest.fixture
def on_host(start, binary, python, script):
    """on_host(name, rank, ahead=0) starts that rank of job 77, step 0, under pysample."""
    record = [binary, "record", "-o", "shared/", "--", python(), script(PROGRAM)]

    def start_rank(name, rank, ahead=0):
        host = [system_tool("unshare"), "--map-root-user", "--uts", "--pid", "--fork"]
        host += ["--mount-proc", "--time", f"--monotonic={ahead}", f"--boottime={ahead}"]
        slurm = {"JOB_ID": 77, "STEP_ID": 0, "PROCID": rank, "STEP_NUM_TASKS": len(HOSTS)}
        return start(
            [*host, "sh", "-ec", 'hostname "$0"; "$@"; exit', name, *record],
            env={f"SLURM_{key}": value for key, value in slurm.items()},
        )

    return start_rank


def finish_together(ranks):
    """Has all call `together` at one instant, and gives the time at which each really did."""
    instant = time.time() + 0.2
    for rank in ranks:
        rank.send_line(str(instant))
    return [float(rank.finish().stdout) for rank in ranks]


def first_seen(path, name):
    """When the function first appears in a speedscope file, for each thread that has it."""
    document = json.loads(path.read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    for profile in document["profiles"]:
        for index, stack in enumerate(profile["samples"]):
            if any(names[frame] == name for frame in stack):
                yield profile["startValue"] + sum(profile["weights"][:index])
                break


def test_hosts_with_different_clocks_line_up(on_host, pysample, tmp_path):
    ranks, facts = [], []
    for number, (name, ahead) in enumerate(HOSTS.items()):
        ranks.append(on_host(name, number, ahead))
        facts.append(ranks[-1].read_line().split())
        time.sleep(0.4)  # Lining up the recordings by their starts must not pass.
    names, pids, clocks = zip(*facts, strict=True)
    assert list(names) == list(HOSTS)
    assert len(set(pids)) == 1
    assert float(clocks[2]) - float(clocks[0]) > HOSTS["node-c"]
    began = finish_together(ranks)

    files = sorted(path.name for path in (tmp_path / "shared").iterdir())
    assert files == [f"pysample.77-0.rank0{number}.prof" for number in range(3)]
    pysample("convert", "shared", "-o", "out.json")
    seen = list(first_seen(tmp_path / "out.json", "together"))
    origins = [real - shown for real, shown in zip(began, seen, strict=True)]
    assert max(origins) - min(origins) < 0.3

    window = ["--from", max(seen) + 0.3, "--to", min(seen) + 0.7]
    pysample("convert", "shared", "--by-rank", *window, "-o", "out.txt")
    stacks = read_collapsed(tmp_path / "out.txt")
    assert {stack.names[0] for stack in stacks} == {"rank 0", "rank 1", "rank 2"}
    assert stacks.having("together") == stacks


@pytest.mark.parametrize("names", [list(HOSTS), ["twin"] * 3], ids=["own names", "one name"])
def test_equal_job_rank_and_pid_do_not_collide(on_host, pysample, tmp_path, names):
    ranks = [on_host(name, rank=1) for name in names]
    assert len({rank.read_line().split()[1] for rank in ranks}) == 1
    finish_together(ranks)

    def samples(path):
        [row] = [row for key, row in pstats.Stats(str(path)).stats.items() if key[2] == "together"]
        return row[0]

    files = list((tmp_path / "shared").iterdir())
    assert len(files) == 3
    assert all(path.name.startswith("pysample.77-0.rank01.") for path in files)
    assert sum(any(name in path.name for name in names) for path in files) == 2
    pysample("convert", "shared", "-o", "all.prof")
    assert samples(tmp_path / "all.prof") == sum(map(samples, files)), "none counts as a copy"
