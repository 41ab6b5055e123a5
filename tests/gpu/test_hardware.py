"""pysample's figures against nvidia-smi's, and its findings on programs whose faults are known."""

import importlib.util
import shutil
import sys

import pytest

from support.tools import EXAMPLES

MIB = 1 << 20
SPIN = [EXAMPLES / "gpu_spin.py", "--seconds", 8]
IDLE = f"""
    import runpy, sys, time
    def load():
        time.sleep(8)
    sys.argv[1:] = ["--seconds=2"]
    runpy.run_path({str(EXAMPLES / "gpu_spin.py")!r}, run_name="__main__")
    load()
"""
NCCL = """
    import torch, torch.distributed as dist
    dist.init_process_group("nccl", store=dist.FileStore("store", 1), rank=0, world_size=1)
    matrix = torch.eye(8192, device="cuda")
    for _ in range(100):
        dist.all_reduce(matrix @ matrix)
        dist.barrier()
    dist.destroy_process_group()
"""
JAX = """
    import jax
    matrix = jax.numpy.eye(8192)
    for _ in range(500):
        (matrix @ matrix).block_until_ready()
"""


def needs(package):
    is_missing = importlib.util.find_spec(package) is None
    return pytest.mark.skipif(is_missing, reason=f"NOT CHECKED: {package} is not installed")


@pytest.fixture(autouse=True)
def cards(run):
    """What nvidia-smi says of each card, by UUID."""
    assert shutil.which("nvidia-smi"), "These checks need an NVIDIA card, and nvidia-smi on PATH."
    query = ["--query-gpu=uuid,name,memory.total,compute_cap", "--format=csv,noheader,nounits"]
    rows = [line.split(", ") for line in run(["nvidia-smi", *query]).stdout.splitlines()]
    return {uuid: (name, float(total), float(capability)) for uuid, name, total, capability in rows}


@pytest.fixture
def profile(pysample, report):
    def record_and_print(*arguments):
        pysample("record", "-o", "out.prof", sys.executable, *arguments)
        print(pysample("report", "out.prof").stdout)
        result = report("out.prof")
        return result, {finding["kind"]: finding for finding in result["findings"]}

    return record_and_print


def test_nvml_agrees_with_nvidia_smi(profile, cards):
    gpu = profile(*SPIN)[0]["gpus"][0]
    name, total, _ = cards[gpu["uuid"]]
    assert (gpu["name"], gpu["memory_total_bytes"] / MIB) == (name, pytest.approx(total, rel=0.01))
    assert gpu["utilization"] > 70 and gpu["power_w"] > 5
    if gpu["own_memory_bytes"] is None:
        assert "container" in gpu["note"]
    else:
        assert MIB < gpu["own_memory_bytes"] <= gpu["memory_used_bytes"]


def test_one_spinning_thread_is_underuse(profile, cards):
    result, findings = profile(*SPIN)
    gpu = result["gpus"][0]
    if gpu["sm_active"] is None:
        has_gpm = cards[gpu["uuid"]][2] >= 9
        assert ("GPM" if has_gpm else "DCGM") in gpu["note"] and "gpu-underused" not in findings
        pytest.skip(f"NOT CHECKED: {gpu['note']}")
    assert gpu["sm_active"] < 10 and findings["gpu-underused"]["function"] == "spin_for_a_second"


def test_the_wait_is_in_cuda(profile):
    call = profile(*SPIN)[0]["gpu_calls"][0]
    assert call["call"].startswith("cuCtxSynchronize") and call["seconds"] > 6


def test_an_idle_card_is_charged_to_the_line(profile, script):
    assert profile(script(IDLE))[1]["gpu-idle"]["function"] == "load"


@needs("torch")
def test_the_training_example(profile):
    assert "gpu-idle" in profile(EXAMPLES / "gpu_training.py")[1]
    assert "gpu-idle" not in profile(EXAMPLES / "gpu_training.py", "--healthy")[1]


@needs("torch")
def test_a_wait_in_nccl(profile, script):
    assert sum(call["seconds"] for call in profile(script(NCCL))[0]["gpu_calls"]) > 0.5


@needs("jax")
def test_a_wait_for_jax(profile, script):
    assert "block_until_ready" in [call["call"] for call in profile(script(JAX))[0]["gpu_calls"]]
