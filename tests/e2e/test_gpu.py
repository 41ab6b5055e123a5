"""GPUs, through the stand-ins in gpu/. The second of their two devices is the one in use."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.tools import EXAMPLES, ROOT, require

GIB = 1 << 30
UUID = "GPU-5f2c91d0-1111-2222-3333-444444444444"
PROFILING = {
    "sm_active": 85,
    "sm_occupancy": 40,
    "pipe_tensor_active": 30,
    "dram_active": 20,
    "pipe_fp64_active": 0,
    "pipe_fp32_active": 60,
    "pipe_fp16_active": 5,
}
BUSY = {"utilization": 98, **PROFILING}
SPINNING = {"utilization": 100, **dict.fromkeys(PROFILING, 0), "sm_active": 0.8}

# `gpu(key=value)` changes what the stand-ins say.
PRELUDE = """
import ctypes, json, os, runpy, sys, time
state = {"pids": os.getpid(), **json.loads(os.environ["GPU_START"])}
def gpu(**changes):
    state.update(changes)
    with open("next", "w") as file:
        file.writelines(f"{key} {value}\\n" for key, value in state.items())
    os.replace("next", os.environ["GPU_STATE"])
"""


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    """Building NVML's stand-in also checks pysample's structs against the real header."""
    header = Path(sysconfig.get_path("purelib"), "nvidia/nvml_dev/include/nvml.h")
    includes = ["-I", require(header, "scripts/install-tools").parent, "-I", ROOT / "src/resources"]
    folder = tmp_path_factory.mktemp("gpu")
    for source, name, *options in [
        ("nvml", "libnvidia-ml.so.1"),
        ("nvml", "r535/libnvidia-ml.so.1", "-DEARLY_R535"),
        ("cuda", "libcuda.so.1"),
        ("dcgm", "dcgm/libdcgm.so.3"),
    ]:
        (folder / name).parent.mkdir(exist_ok=True)
        build = ["g++", "-std=c++20", "-shared", "-fPIC", *includes, *options, "-o", folder / name]
        subprocess.run([*build, Path(__file__).with_name("gpu") / f"{source}.cpp"], check=True)
    return folder


@pytest.fixture
def environment(libraries, tmp_path):
    def with_state(dcgm=False, r535=False, **state):
        path = tmp_path / "state"
        path.write_text("".join(f"{key} {value}\n" for key, value in state.items()))
        folders = f"{libraries}:{libraries / 'dcgm'}" if dcgm else str(libraries)
        folders = f"{libraries / 'r535'}:{folders}" if r535 else folders
        variables = {"GPU_STATE": str(path), "GPU_START": json.dumps(state)}
        return {**os.environ, **variables, "LD_LIBRARY_PATH": folders}

    return with_state


@pytest.fixture
def on_gpu(pysample, report, script, python, environment):
    """on_gpu(source, **state) records the program with --gpu, and gives the report."""

    def record(source="time.sleep(1.5)", out="out.prof", **state):
        program = script(f"{PRELUDE}gpu()\n{source}", "x.py")
        pysample("record", "--gpu", "-o", out, python(), program, env=environment(**state))
        return report(out)

    return record


def kinds(result):
    return [finding["kind"] for finding in result["findings"] if finding["kind"].startswith("gpu")]


def text_of(pysample, *arguments):
    return " ".join(pysample(*arguments).stdout.split())


def test_a_busy_gpu_has_every_figure_and_no_finding(on_gpu, pysample, browse, tmp_path):
    others = " ".join(str(4_000_000 + number) for number in range(97))
    result = on_gpu(f"gpu(pids=f'{{os.getpid()}} {others}'); time.sleep(2)", **BUSY)
    (gpu,) = result["gpus"]
    memory = {"memory_used_bytes": 8, "memory_total_bytes": 80, "own_memory_bytes": 2}
    expected = {**BUSY, "power_w": 123, **{key: size * GIB for key, size in memory.items()}}
    assert {key: gpu[key] for key in expected} == expected
    assert (gpu["uuid"], len(gpu["other_pids"]), gpu["note"]) == (UUID, 97, None)
    assert 1 <= gpu["own_utilization"] < 25 and kinds(result) == []
    assert "The whole device: utilisation SM active" in text_of(pysample, "report", "out.prof")

    pysample("convert", "out.prof", "-f", "chrometrace", "-o", "out.json")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    curve = [
        event for event in events if event["name"] == f"{UUID[:12]} SM active (%, whole device)"
    ]
    assert len(curve) > 2 and all(list(event["args"].values()) == [85] for event in curve)
    pysample("report", "out.prof", "-o", "out.html")
    seen = browse("report.mjs", tmp_path / "out.html")
    assert seen["problems"] == [] and "GPU 0 is Stand-in GPU" in seen["text"]
    assert "GPU 0 utilisation 98.0%" in seen["curves"] and "SM active 85.0%" in seen["curves"]


def test_an_early_r535_driver_has_longer_entries(on_gpu):
    others = list(range(4_000_000, 4_000_060))
    pids = f"gpu(pids='{' '.join(map(str, others))} %d' % os.getpid())"
    (gpu,) = on_gpu(f"{pids}; time.sleep(1.5)", r535=True, **BUSY)["gpus"]
    assert (sorted(gpu["other_pids"]), gpu["own_memory_bytes"]) == (others, 2 * GIB)


def test_a_client_of_mps_is_found_and_its_share_is_not_invented(on_gpu):
    source = "gpu(mps_pids=os.getpid()); time.sleep(1.5)"
    (gpu,) = on_gpu(source, pids=4_000_000, **BUSY)["gpus"]
    assert (gpu["own_memory_bytes"], gpu["own_utilization"]) == (2 * GIB, None)


JAX = """
import jax
square = jax.jit(lambda x: jax.lax.fori_loop(0, 20, lambda _, y: y @ y, x))
matrix, end = jax.numpy.eye(500), time.monotonic() + 2
while time.monotonic() < end: square(matrix).block_until_ready()
"""


def test_a_wait_for_jax_is_a_wait_for_the_gpu_only_if_there_is_one(
    pysample, report, script, environment
):
    program = script(f"{PRELUDE}gpu()\n{JAX}")
    for option, calls in ("--gpu", {"block_until_ready"}), ("--no-gpu", set()):
        variables = {**environment(**BUSY), "JAX_PLATFORMS": "cpu"}
        pysample("record", option, "-o", "out.prof", sys.executable, program, env=variables)
        assert {row["call"] for row in report("out.prof")["gpu_calls"]} == calls


def test_the_spinning_kernel_is_underuse(on_gpu, pysample, browse, tmp_path):
    example = f"runpy.run_path({str(EXAMPLES / 'gpu_spin.py')!r}, run_name='__main__')"
    result = on_gpu(f"sys.argv[1:] = ['--seconds=2']; {example}", **SPINNING)
    assert kinds(result) == ["gpu-underused"]
    finding = next(each for each in result["findings"] if each["kind"] == "gpu-underused")
    assert finding["function"] == "spin_for_a_second" and finding["seconds"] > 1
    assert all(
        words in finding["message"] for words in ("100%", "only 1%", "No pipe", "room for 8")
    )
    assert result["gpu_calls"][0]["call"] == "cuCtxSynchronize"
    pysample("report", "out.prof", "-o", "out.html")
    assert browse("report.mjs", tmp_path / "out.html")["gpu"][0][6] == "cuCtxSynchronize"


def test_an_idle_gpu_is_charged_to_the_loader(on_gpu):
    source = """
def load():
    time.sleep(1.2)
def prepare():
    time.sleep(0.8)
for _ in range(2):
    gpu(utilization=0, sm_active=0); load()
    gpu(utilization=100, sm_active=90); prepare()
"""
    result = on_gpu(source)
    assert kinds(result) == ["gpu-idle"]
    finding = next(each for each in result["findings"] if each["kind"] == "gpu-idle")
    assert finding["function"] == "load" and finding["seconds"] == pytest.approx(2.4, abs=0.7)


def test_copies_and_nccl_are_a_category_by_line(on_gpu):
    source = "cuda = ctypes.CDLL('libcuda.so.1')\ncuda.cudaMemcpy(1000)\ncuda.ncclAllReduce(500)"
    result = on_gpu(source, **BUSY)
    copy, reduce = result["gpu_calls"]
    assert (copy["call"], reduce["call"], reduce["line"] - copy["line"]) == (
        "cudaMemcpy",
        "ncclAllReduce",
        1,
    )
    assert result["processes"][0]["gpu_s"] == pytest.approx(1.5, abs=0.2) and result["mpi"] == []


@pytest.mark.parametrize(
    ("state", "missing", "reason"),
    [
        (
            {"sm_occupancy": "nan", "power_error": 3},
            ["sm_occupancy", "power_w"],
            "does not measure",
        ),
        ({"gpm_error": 4}, PROFILING, "administrators"),
        ({"gpm": 0}, PROFILING, "Hopper or newer, and DCGM is not installed"),
        ({"gpm": 0, "dcgm": True}, PROFILING, "nv-hostengine, does not answer"),
        ({"gpm": 0, "dcgm": True, "daemon": 1}, [], None),
        (
            {"gpm": 0, "dcgm": True, "daemon": 1, "pipe_fp64_active": "", "dram_active": "nan"},
            ["pipe_fp64_active", "dram_active"],
            "does not measure",
        ),
        ({"gpm": 0, "dcgm": True, "daemon": 1, "free_groups": 0}, PROFILING, "no room"),
        ({"mig": 1}, ["utilization", "own_utilization"], "MIG"),
        ({"hides_memory": 1}, ["own_memory_bytes"], "does not measure"),
        ({"pids": 4_000_000}, ["own_memory_bytes", "own_utilization"], "container"),
    ],
)
def test_a_missing_figure_is_never_zero(on_gpu, pysample, state, missing, reason):
    result = on_gpu(**{**BUSY, **state})
    (gpu,) = result["gpus"]
    assert {key for key, value in gpu.items() if value is None} - {"job", "note"} == set(missing)
    assert all(gpu[key] == value for key, value in BUSY.items() if key not in missing)
    text = text_of(pysample, "report", "out.prof")
    assert ("n/a" in text) == bool(missing) and (reason in text if reason else not gpu["note"])
    assert gpu["uuid"] == UUID and kinds(result) == []


def test_a_sole_user_has_the_whole_utilisation(on_gpu):
    assert on_gpu(**BUSY)["gpus"][0]["own_utilization"] == pytest.approx(98, abs=15)


@pytest.mark.parametrize("pids", ["", 4_000_000])
def test_a_program_without_gpu_work_is_not_blamed_for_a_card(on_gpu, pids):
    assert kinds(on_gpu(**SPINNING, pids=pids)) == []


def test_in_a_container_a_finding_says_what_is_unknown(on_gpu):
    source = "ctypes.CDLL('libcuda.so.1').cudaMemcpy(1500)"
    findings = on_gpu(source, **SPINNING, pids=4_000_000)["findings"]
    (finding,) = [each for each in findings if each["kind"] == "gpu-underused"]
    assert "may be another job's" in finding["message"]


def test_a_lost_device_is_named_and_keeps_its_figures(on_gpu):
    result = on_gpu("time.sleep(1.2); gpu(lost=1); time.sleep(1.5)", **BUSY)
    (gpu,) = result["gpus"]
    assert "lost" in gpu["note"] and gpu["utilization"] == 98 and kinds(result) == []


def test_a_driver_that_hangs_holds_up_neither_ticks_nor_the_end(on_gpu):
    (process,) = on_gpu(delay=3600)["processes"]
    assert process["complete"] and process["samples"] > 75


@pytest.mark.parametrize(
    ("state", "reason"),
    [(None, "is not installed"), ({"init_error": 9}, "not loaded"), ({"devices": 0}, "no GPU")],
)
def test_without_a_gpu_there_is_one_notice(pysample, report, python, environment, state, reason):
    variables = environment(**(state or {}))
    if state is None:
        # An unloadable file hides any real one.
        Path(variables["GPU_STATE"]).with_name("libnvidia-ml.so.1").write_text("")
        variables["LD_LIBRARY_PATH"] = "."
    command = [python(), "-c", "import time; time.sleep(1)"]
    result = pysample("record", "-q", "--gpu", "-o", "out.prof", "--", *command, env=variables)
    (notice,) = result.stderr.splitlines()
    assert reason in notice and report("out.prof")["gpus"] == []


def test_ranks_that_share_a_card_count_it_once(run, binary, report, script, mpi, environment):
    source = """
from mpi4py import MPI
pids = MPI.COMM_WORLD.gather(os.getpid())
if pids:
    gpu(pids=" ".join(map(str, pids)))
time.sleep(2.5)
"""
    stack = mpi("openmpi4")
    record = [binary, "record", "--gpu", "-o", "p/", stack.python, script(PRELUDE + source)]
    run([*stack.mpiexec(2), *record], env=environment(**SPINNING))
    result = report("p")
    (gpu,) = result["gpus"]
    assert (gpu["ranks"], gpu["other_pids"], gpu["power_w"]) == ([0, 1], [], 123)
    assert (gpu["memory_used_bytes"], gpu["own_memory_bytes"]) == (8 * GIB, 4 * GIB)
    (finding,) = [each for each in result["findings"] if each["kind"] == "gpu-underused"]
    assert finding["ranks"] == [0, 1] and finding["seconds"] < result["jobs"][0]["real_s"]


@pytest.mark.parametrize(
    ("path", "option", "count"),
    [("nvidia0", "-q", 1), ("nvidia0", "--no-gpu", 0), ("nvidiactl", "-q", 0)],
)
def test_it_starts_once_a_gpu_is_open(
    run, binary, report, script, python, environment, path, option, count
):
    program = script(f"{PRELUDE}gpu(); device = open('/dev/{path}'); time.sleep(2.5)")
    setup = 'mount -t tmpfs none /dev && touch /dev/nvidiactl /dev/nvidia0 && exec "$@"'
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", setup, "sh"]
    run(
        [*confined, binary, "record", option, "-o", "out.prof", python(), program],
        env=environment(**BUSY),
    )
    assert len(report("out.prof")["gpus"]) == count


def test_diff_has_a_column_for_each_batch_size(on_gpu, pysample, browse, tmp_path):
    for active in 10, 50, 90:
        on_gpu(
            out=f"{active}.prof", **{**BUSY, "sm_active": active, "pipe_fp32_active": active // 2}
        )
    runs = ["10.prof", "50.prof", "90.prof"]
    assert "10% 50% 90% SM active 40% 40% 40% SM occupancy 5% 25% 45% FP32" in text_of(
        pysample, "diff", *runs
    )
    compared = json.loads(pysample("diff", "--json", *runs).stdout)
    assert [each["gpu"]["sm_active"] for each in compared["runs"]] == [10, 50, 90]
    pysample("diff", *runs, "-o", "diff.html")
    seen = browse("diff.mjs", tmp_path / "diff.html")
    assert seen["problems"] == [] and "10% 50% 90% SM active" in " ".join(seen["text"].split())


def test_top_has_a_row(tmux, binary, script, python, environment):
    variables = environment(**BUSY)
    words = [f"{name}={variables[name]}" for name in ("GPU_STATE", "GPU_START", "LD_LIBRARY_PATH")]
    tmux.enter(
        "env",
        *words,
        binary,
        "top",
        "--gpu",
        "--",
        python(),
        script(f"{PRELUDE}gpu(); time.sleep(60)"),
    )
    assert tmux.expect(r"SM active[^\n]*\n +98% +85% +40% +8.0 GiB +2.0 GiB +123 W +Stand-in GPU")
