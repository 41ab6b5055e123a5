"""What the tests of the pages share: a reader in Chromium, and a made-up job."""

import json

import pytest

from .recordings import BCAST, GEMM, MAIN, POLL, RUNNING, SLEEPING, recording

SOLVE, SAVE = (0, "solve", "x.py", "", 11, 10), (0, "save", "x.py", "", 21, 20)
WRITE = (3, "<built-in method posix.write>", "", "", 0, 0)
ZOOMED, SEARCH = '[data-key="zoomed box"]', "input[data-key=search]"


def library(name):
    return (0, name, f"/env/lib/python3.12/site-packages/keras/{name}.py", "", 5, 1)


def box(label):
    return f'.box[data-label^="{label}"]'


def tab(name):
    return ("click", f'[role=tab]:has-text("{name}")')


def toggle(label):
    return ("click", f'label:has-text("{label}")')


def samples(*pairs):
    return [(stack, RUNNING) for stack, count in pairs for _ in range(count)]


@pytest.fixture
def read(browse, tmp_path):
    """read(file, *steps) gives what the steps that look at the page saw. See browser/steps.mjs."""

    def take_steps(file, *steps):
        steps = [[step] if isinstance(step, str) else step for step in steps]
        listed = tmp_path / "steps.json"
        listed.write_text(json.dumps([["open", tmp_path / file], *steps], default=str))
        result = browse("steps.mjs", listed)
        assert result["problems"] == []
        return result["seen"]

    return take_steps


@pytest.fixture
def paged_job(pysample, tmp_path):
    """Sixteen ranks of 2 s. Rank 2 solves for 1.6 s, while the others wait after 0.4 s."""
    (tmp_path / "x.py").write_text("".join(f"line {number}\n" for number in range(1, 30)))
    for folder, slow in ("p", 120), ("faster", 30):
        (tmp_path / folder).mkdir()
        for rank in range(16):
            late = ([MAIN, SOLVE], slow) if rank == 2 else ([MAIN, BCAST, POLL], slow)
            main = samples(([MAIN, SOLVE, GEMM], 40), late, ([MAIN, SAVE, WRITE], 40))
            threads = {"MainThread": main, "blas": samples(([GEMM], len(main)))[:10]}
            threads["blas"] += [([POLL], SLEEPING)] * (len(main) - 10)
            (tmp_path / folder / f"{rank}.prof").write_bytes(recording(threads, rank=rank))
    pysample("report", "p", "-o", "report.html")
    pysample("diff", "p", "faster", "-o", "diff.html")
    pysample("flame", "p")
