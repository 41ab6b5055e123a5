"""Scores the first finding on the programs in verdicts/, whose causes are model-labelled.

A program begins with `# truth: JSON`, whose keys are all optional:

  launch           {"mpiexec": RANKS} or {"torchrun": RANKS}
  needs            a module that the interpreter must have; by default mpi4py
  python, record   more words for the interpreter, and for `pysample record`
  kind, ranks, function
                   what the first finding must say; a program without `kind` is healthy

If lines end in `# cause`, the finding must name one of them. `unexplained` counts as no finding.
"""

import argparse
import collections
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Truth = dict[str, Any]
OPEN_MPI = "mpiexec.openmpi --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader"
SECONDS_ALLOWED = 120


def read_truth(program: Path) -> Truth:
    lines = program.read_text().splitlines()
    truth: Truth = json.loads(lines[0].partition(":")[2])
    truth["lines"] = [number for number, line in enumerate(lines, 1) if line.endswith("# cause")]
    return truth


def python_with(module: str, pythons: list[str]) -> str:
    lacks_it = f"import importlib.util; exit(importlib.util.find_spec({module!r}) is None)"
    for python in pythons:
        if subprocess.call([python, "-c", lacks_it]) == 0:
            return python
    sys.exit(f"None of the interpreters has {module}. Give one that has with --python.")


def record(program: Path, truth: Truth, options: argparse.Namespace, folder: Path) -> None:
    python = python_with(truth.get("needs", "mpi4py"), options.python)
    launch = truth.get("launch", {})
    words = ["timeout", "-k", "5", str(SECONDS_ALLOWED)]
    if "mpiexec" in launch:
        words += [*shlex.split(options.mpiexec), "-n", str(launch["mpiexec"])]
    if "torchrun" in launch:
        words += [python, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
        words += ["--no-python", "--nproc-per-node", str(launch["torchrun"])]
    words += [options.binary, "record", "-q", "-o", f"{folder}/", *truth.get("record", [])]
    words += ["--mpi"] if options.mpi and "mpiexec" in launch else []
    words += ["--", python, "-B", *truth.get("python", []), str(program.resolve())]
    with tempfile.TemporaryDirectory() as scratch:
        variables = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
        subprocess.run(words, cwd=scratch, env=variables, check=True, stdout=subprocess.DEVNULL)


def first_finding(binary: str, folder: Path) -> dict[str, Any] | None:
    report = json.loads(subprocess.check_output([binary, "report", "--json", folder]))
    return next((entry for entry in report["findings"] if entry["kind"] != "unexplained"), None)


def verdict(truth: Truth, finding: dict[str, Any] | None) -> str:
    if finding is None:
        return "silent" if "kind" in truth else "right"
    said = {**finding, "function": (finding["function"] or "").rpartition(".")[2]}
    agrees = said["kind"] == truth.get("kind") and all(
        said[key] == truth.get(key, said[key]) for key in ("ranks", "function")
    )
    return "right" if agrees and said["line"] in (truth["lines"] or [said["line"]]) else "wrong"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", nargs="+", type=Path)
    parser.add_argument("--python", action="append", required=True, help="repeatable")
    parser.add_argument("--mpiexec", default=OPEN_MPI)
    parser.add_argument("--binary", default="pysample")
    parser.add_argument("--mpi", action="store_true", help="record MPI jobs with --mpi")
    parser.add_argument("--keep", type=Path, help="keep the recordings here, and use those there")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    score: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for program in options.programs:
            truth = read_truth(program)
            folder = Path(options.keep or scratch, program.stem).resolve()
            if not folder.exists():
                record(program, truth, options, folder)
            finding = first_finding(options.binary, folder)
            result = verdict(truth, finding)
            score[result] += 1
            said = f"{finding['kind']}: {finding['message']}" if finding else ""
            print(f"{program.stem:20} {result:7} {said:.150}", flush=True)
    print(f"{score['right']} right, {score['silent']} silent, {score['wrong']} wrong")
    sys.exit(score["right"] < len(options.programs))


if __name__ == "__main__":
    main()
