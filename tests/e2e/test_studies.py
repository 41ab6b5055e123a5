"""`sweep`, what `diff` makes of one, and the gate. bench/studies.py scores them on more runs."""

import json
import os
import signal

import pytest

from support.processes import wait_until

NOTE = """
    import os, sys, time
    with open("log", "a") as log:
        print(sys.argv[1], file=log)
    time.sleep(60 if sys.argv[1] == "hang" and not os.path.exists("mended") else 0.05)
    sys.exit(3 if sys.argv[1] == "crash" else 0)
"""


@pytest.fixture
def diff(pysample):
    return lambda *words: json.loads(pysample("diff", "--json", *words, check=False).stdout)


def logged(folder):
    return (folder / "log").read_text().splitlines() if (folder / "log").exists() else []


def test_values_take_turns_as_words_and_failures_are_left_out(
    pysample, script, python, diff, tmp_path
):
    odd = "a b; $(touch made),*/.."
    values = ",".join(["x", odd.replace(",", "\\,"), "crash", "hang"])
    command = ["-o", "s/", "--runs", 2, "--timeout", 2, "--", python(), script(NOTE), "{v}"]
    result = pysample("sweep", "-L", "v", values, *command)
    assert logged(tmp_path) == ["x", odd, "crash", "hang"] * 2
    assert "exited with status 3" in result.stderr and "timed out" in result.stderr
    assert not (tmp_path / "made").exists()
    compared = diff("s")
    assert compared["scaling"]["values"] == ["x", odd]
    assert [len(each["repeats_s"]) for each in compared["runs"]] == [2, 2]
    assert "Left out: the run with v = crash exited with status 3." in pysample("diff", "s").stdout
    assert pysample("diff", "s", "--fail-above", 1000, check=False).returncode == 1


def test_an_interrupted_sweep_goes_on(pysample, start, binary, script, python, tmp_path):
    words = ["sweep", "-L", "v", "x,hang,y", "-o", "s/", python(), script(NOTE), "{v}"]
    sweep = start([binary, *words])
    wait_until(lambda: logged(tmp_path) == ["x", "hang"], "the second run")
    os.kill(sweep.pid, signal.SIGINT)
    assert sweep.finish(check=False).returncode == -signal.SIGINT
    (tmp_path / "mended").touch()
    pysample(*words[:1], "--warmup", 1, *words[1:])
    assert logged(tmp_path) == ["x", "hang", "hang", "hang", "y", "y"]
    assert "none is made" in pysample(*words).stderr
    assert "the runs with v = x, y are kept" in pysample(*words[:3], "hang", *words[4:]).stderr
    assert "none is made" in pysample(*words).stderr
    words[-2].touch()
    assert "3 runs will be made again" in pysample(*words).stderr
    assert "another command" in pysample(*words, "more", check=False).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["1,2", "--", "touch", "made"], "has no {n}"),
        (["1,2", "--", "touch", "made", "{n}", "{m}"], "has {m}"),
        (["1,2", "--", "sh", "-c", "{record} touch made {n}"], "word of its own"),
        (["1,,2", "--", "touch", "made", "{n}"], "different values"),
    ],
)
def test_a_wrong_command_is_refused_before_anything_runs(pysample, tmp_path, words, cause):
    result = pysample("sweep", "-o", "s/", "-L", "n", *words, check=False)
    assert result.returncode == 2 and cause in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.alone
def test_a_study_names_the_line_that_stops_scaling(pysample, script, mpi, diff):
    program = script("""
        import time
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        time.sleep(0.9 / world.size)
        time.sleep(0.1 * world.size if world.rank == 0 else 0)
        world.Barrier()
        """)
    stack = mpi("openmpi4")
    pysample(
        "sweep",
        "-L",
        "n",
        "1,2,4",
        "-o",
        "s/",
        "--",
        *stack.mpiexec("{n}"),
        "{record}",
        stack.python,
        program,
    )
    study = diff("s", "--predict", 16)["scaling"]
    line = study["lines"][0]
    assert (study["values"], line["line"], line["growth"]) == ([1, 2, 4], 5, "linear")
    assert line["loss_s"] == pytest.approx(0.375, abs=0.06)
    assert line["predicted_s"] == pytest.approx([1.6], rel=0.2)
    assert "#SBATCH --ntasks=16" in study["request"] and "nodes" not in str(study["request"])
    assert diff("s/n=4.run1", "s/n=1.run1", "s/n=2.run1")["scaling"]["values"] == [1, 2, 4]
    apart = diff("s/n=1.run1", "s/n=4.run1", "--predict", 16)["scaling"]
    assert apart["lines"][0]["line"] == 5 and apart["predicted"][0]["wall_s"] is None
    assert "What to request" in pysample("diff", "s").stdout


def test_a_version_that_always_crashes_gets_its_summary(pysample, script, python, diff, tmp_path):
    pysample("sweep", "-L", "v", "x,crash", "-o", "s/", python(), script(NOTE), "{v}")
    assert pysample("diff", "s", "--fail-above", 5, "-o", "s.md", check=False).returncode == 1
    assert (tmp_path / "s.md").read_text().startswith("**Fail: the run with v = crash exited")
    assert diff("s", "--fail-above", 5)["gate"]["verdict"] == "fail"


def test_a_larger_batch_in_the_same_time_is_a_gain(pysample, script, python, diff):
    program = script("import time\nfor _ in range(10): time.sleep(0.03)")
    pysample("sweep", "-L", "batch", "64,16", "-o", "s/", python(), program, "{batch}")
    assert [diff("s")["scaling"][key] for key in ("values", "best")] == [[16, 64], 64]
    assert diff("s", "--same-work")["scaling"]["kind"] == "setting"


def test_the_gate(pysample, script, python, report, diff, tmp_path):
    program = script("""
        import sys, time
        mode = sys.argv[1]
        time.sleep(0.3)  # Even the run that crashes must live to be sampled.
        def kernel():
            time.sleep(0.6 if mode == "slow" else 0.2)
        assert mode != "crash"
        kernel()
        held = b"x" * (200_000_000 if mode == "large" else 1)
        """)
    for mode in "base", "crash", "slow", "large":
        pysample("record", "-o", f"{mode}.prof", python(), program, mode, check=False)
    [process] = report("crash.prof")["processes"]
    assert (process["exit_status"], process["signal"]) == (1, None)
    assert "exited with status 1" in pysample("report", "crash.prof").stdout
    assert "FASTER" not in pysample("diff", "base.prof", "crash.prof").stdout

    def gate(mode, limit, *more):
        words = ["base.prof", f"{mode}.prof", "--fail-above", limit, *more]
        result = pysample("diff", *words, check=False)
        assert result.returncode == ("Fail:" in result.stdout)
        return " ".join(result.stdout.split())

    assert gate("crash", 10).startswith("Fail: crash.prof exited with status 1")
    assert gate("large", "memory=50").startswith("Fail: the peak of memory")
    assert gate("slow", "memory=50").startswith("Pass:")
    assert f"The line that grew most is kernel ({program.name}:5)" in gate("slow", "kernel=50")
    assert "| peak memory |" in gate("slow", 10, "--markdown")
    slip = pysample("diff", "base.prof", "slow.prof", "--fail-above", "kernle=5", check=False)
    assert slip.returncode == 1 and "another name" in slip.stderr


def test_a_run_under_slurm_says_what_it_used(pysample, python, report, monkeypatch):
    variables = {"CPUS_ON_NODE": 8, "MEM_PER_NODE": 100, "JOB_START_TIME": 100, "JOB_END_TIME": 700}
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    pysample("record", "-o", "out.prof", python(), "-c", "sum(range(10_000_000))")
    [job] = report("out.prof")["jobs"]
    cpu, used = job["user_s"] + job["system_s"], job["slurm"]
    assert used["cores_used"] == pytest.approx(cpu / job["real_s"] / 8, rel=0.01)
    assert used["memory_used"] == pytest.approx(job["peak_rss_bytes"] / (100 << 20), rel=0.01)
    assert used["time_used"] == pytest.approx(job["real_s"] / 600, rel=0.01)
    assert "of 8 cores" in " ".join(pysample("report", "out.prof").stdout.split())
