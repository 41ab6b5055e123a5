#!/usr/bin/env python3
"""Scores studies and the gate on programs whose behaviour is planted.

`scaling` sweeps ten MPI programs over 1 to 8 ranks, and then runs each on 32. Sleeps stand for
their work, so that any machine can run them. `gate` compares a program with itself 40 times, and
with a version that has 15% more work 20 times.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

SOLVER = """\
import sys, time
from mpi4py import MPI
world, n = MPI.COMM_WORLD, MPI.COMM_WORLD.size
shared, constant, linear, quadratic = (float(word) / 5 for word in sys.argv[1:])
for step in range(5):
    time.sleep(shared / n)
    world.Barrier()
    time.sleep(constant if world.rank == 0 else 0)
    world.Barrier()
    time.sleep(linear * n if world.rank == n - 1 else 0)
    world.Barrier()
    time.sleep(quadratic * n * n)
    world.Barrier()
"""
LINES = {"constant": 8, "linear": 10, "quadratic": 12}
# The seconds of each term on one rank: 1/n, constant, linear and quadratic.
TERMS = [
    (3, 0.6, 0, 0),
    (3, 0, 0.1, 0),
    (3, 0, 0, 0.012),
    (2, 1.0, 0.04, 0),
    (2, 0.2, 0.12, 0),
    (2, 0.3, 0.03, 0.015),
    (4, 0.9, 0, 0.005),
    (1, 0.1, 0.15, 0.006),
    (2, 0.5, 0.1, 0.02),
    (3, 1.2, 0.08, 0.008),
]
WORKER = """\
import sys
def kernel(count):
    return sum(i * i for i in range(count))
kernel(int(float(sys.argv[1]) * 5_000_000))
"""


def sweep(binary: str, folder: Path, values: str, runs: int, command: list[str]) -> None:
    words = ["-L", "n", values, "--runs", str(runs), "-o", str(folder), "--", *command]
    subprocess.run([binary, "sweep", *words], check=True, capture_output=True, timeout=600)


def answer(binary: str, *words: str | Path) -> Any:
    return json.loads(subprocess.run([binary, *words, "--json"], capture_output=True).stdout)


def score_scaling(binary: str, python: str, folder: Path, runs: int) -> bool:
    program = folder / "solver.py"
    if not program.exists():  # A newer script would have its kept runs made again.
        program.write_text(SOLVER)
    right, errors = 0, []
    for number, terms in enumerate(TERMS):
        command = ["mpiexec", "--oversubscribe", "-n", "{n}", "{record}", python, str(program)]
        command += map(str, terms)
        sweep(binary, folder / f"small{number}", "1,2,4,8", runs, command)
        sweep(binary, folder / f"large{number}", "32", 1, command)
        study = answer(binary, "diff", folder / f"small{number}", "--predict", "32")["scaling"]
        wall = answer(binary, "report", folder / f"large{number}/n=32.run1")["jobs"][0]["real_s"]
        losses = [term * (8**power - 1 / 8) for power, term in enumerate(terms[1:])]
        growth = list(LINES)[losses.index(max(losses))]
        line, [forecast] = study["lines"][0], study["predicted"]
        right += (line["line"], line["growth"]) == (LINES[growth], growth)
        errors.append(abs((forecast["wall_s"] or 0) / wall - 1))
        print(f"{terms}: {growth}; named {line['line']}, {line['growth']}; {wall} s; {forecast}")
    print(f"right line and growth: {right} of {len(TERMS)}")
    print(f"errors at 32 ranks: {', '.join(f'{error:.0%}' for error in sorted(errors))}")
    return right >= 9 and max(errors) <= 0.15


def score_gate(binary: str, python: str, folder: Path, runs: int) -> bool:
    program = folder / "worker.py"
    if not program.exists():
        program.write_text(WORKER)
    failures = {}
    for values, count in ("1,1.0", 40), ("1,1.15", 20):
        studies = [folder / f"{values}-{number}" for number in range(count)]
        for study in studies:
            sweep(binary, study, values, runs, [python, str(program), "{n}"])
        for limit in "5", "7.5", "10":
            gates = [answer(binary, "diff", study, "--fail-above", limit) for study in studies]
            verdicts = Counter(gate["gate"]["verdict"] for gate in gates)
            print(f"{values} at a limit of {limit}%: {dict(verdicts)}")
            failures[count, limit] = verdicts["fail"]
    return failures[40, "7.5"] <= 1 and failures[20, "7.5"] >= 18


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scaling", "gate"])
    parser.add_argument("--pysample", default=str(Path(__file__).parents[1] / "build/bin/pysample"))
    parser.add_argument("--python", default="/usr/bin/python3")
    parser.add_argument("--runs", type=int, help="the repeats of each value (default: 3, and 20)")
    parser.add_argument("--keep", type=Path, help="a folder for the runs, which are then reused")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        score = score_scaling if options.part == "scaling" else score_gate
        runs = options.runs or (3 if options.part == "scaling" else 20)
        return not score(options.pysample, options.python, folder, runs)


if __name__ == "__main__":
    sys.exit(main())
