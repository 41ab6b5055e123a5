"""Scores the first finding on the programs in verdicts/, whose causes are model-labelled.

A program begins with `# truth: JSON`, whose keys are all optional:

  launch           {"mpiexec": RANKS} or {"torchrun": RANKS}. With "outside": true, pysample records
                   the launcher too. With "spawns": true, the job calls MPI_Comm_spawn.
  needs            a module that the interpreter must have; by default mpi4py
  python, record   more words for the interpreter, and for `pysample record`
  kind, ranks, function, pattern
                   what the first finding must say; a program without `kind` is healthy
  source           the file that holds the cause, from the program's folder; by default the program
  decoy            a busy function that nothing waits for

The finding must also name a line that ends in `# cause`. A verdict is right, silent (a faulty job
has no finding, or only `unexplained`) or wrong. Any finding on a healthy job is wrong.

With --gains, a program that reads HALVE runs twice more: with HALVE=1 its function takes half as
long, and with HALVE=0 no time. Errors are shares of the first run, and 100% for no prediction.

  half             the error of `--what-if FUNCTION=0.5`
  saving           the error of the first finding's `saving_s`
  decoy            the error of `--what-if DECOY=0`, which should gain nothing
  range 0.5, range 0
                   whether the range of `--what-if FUNCTION=FACTOR` holds the rerun's wall time
"""

import argparse
import collections
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
OPEN_MPI = "mpiexec.openmpi --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader"
WITHOUT_PERF = Path(__file__).resolve().parents[1] / "tests/e2e/support/without_perf.py"
SECONDS_ALLOWED = 120
# The value of HALVE, by the suffix of the recording's folder.
KNOB = {"": "", ".half": "1", ".none": "0"}


@dataclass(frozen=True)
class Program:
    path: Path
    truth: Json
    source: Path
    cause_lines: list[int]
    has_knob: bool


@dataclass(frozen=True)
class Gains:
    errors: dict[str, float]
    in_range: dict[str, bool]

    def __str__(self) -> str:
        words = [f"{name} {error:.1%}" for name, error in self.errors.items()]
        words += [f"{name} {'holds' if held else 'misses'}" for name, held in self.in_range.items()]
        return ", ".join(words)


def read_program(path: Path) -> Program:
    text = path.read_text()
    truth = json.loads(text.splitlines()[0].removeprefix("# truth:"))
    source = Path(truth.get("source", path.name))
    lines = (path.parent / source).read_text().splitlines()
    cause_lines = [number for number, line in enumerate(lines, 1) if line.endswith("# cause")]
    if "kind" in truth and not cause_lines:
        sys.exit(f"{path} is faulty, but no line of {source} ends in `# cause`.")
    return Program(path.resolve(), truth, source, cause_lines, "HALVE" in text)


def python_with(module: str, pythons: list[str]) -> str:
    lacks_it = f"import importlib.util; exit(importlib.util.find_spec({module!r}) is None)"
    for python in pythons:
        if subprocess.call([python, "-c", lacks_it]) == 0:
            return python
    sys.exit(f"None of the interpreters has {module}. Give one that has with --python.")


def launcher_words(launch: Json, python: str, mpiexec: str) -> list[str]:
    if "mpiexec" in launch:
        if launch.get("spawns"):
            # Open MPI 4 shares no memory between a job and the one that it spawns.
            mpiexec = mpiexec.replace("self,vader", "self,vader,tcp --mca btl_tcp_if_include lo")
        return [*shlex.split(mpiexec), "-n", str(launch["mpiexec"])]
    if "torchrun" in launch:
        words = [str(Path(python).with_name("torchrun")), "--master-addr", "127.0.0.1"]
        return [*words, "--no-python", "--nproc-per-node", str(launch["torchrun"])]
    return []


def command(program: Program, options: argparse.Namespace, folder: Path) -> list[str]:
    truth = program.truth
    launch = truth.get("launch", {})
    python = python_with(truth.get("needs", "mpi4py"), options.python)
    launcher = launcher_words(launch, python, options.mpiexec)
    recorder = [options.binary, "record", "-q", "-o", f"{folder}/", *truth.get("record", [])]
    recorder += ["--mpi", "--"] if options.mpi and "mpiexec" in launch else ["--"]
    words = ["timeout", "-k", "5", str(SECONDS_ALLOWED)]
    words += [sys.executable, str(WITHOUT_PERF)] if options.without_perf else []
    words += recorder + launcher if launch.get("outside") else launcher + recorder
    return [*words, python, "-B", *truth.get("python", []), str(program.path)]


def recording(program: Program, options: argparse.Namespace, suffix: str = "") -> Path:
    """The folder of a run, which is recorded unless it is there already."""
    folder: Path = options.keep / (program.path.stem + suffix)
    if not folder.exists():
        variables = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "HALVE": KNOB[suffix]}
        with tempfile.TemporaryDirectory() as scratch:
            # Only a run that ended well is kept.
            fresh = Path(scratch, "recording")
            words = command(program, options, fresh)
            subprocess.run(words, cwd=scratch, env=variables, check=True, stdout=subprocess.DEVNULL)
            shutil.move(fresh, folder)
    return folder


def report(binary: str, folder: Path, *words: str) -> Json:
    """The report, which is empty if it failed."""
    run = subprocess.run([binary, "report", "--json", *words, folder], stdout=subprocess.PIPE)
    return json.loads(run.stdout) if run.returncode == 0 else {}


def wall_s(result: Json) -> float | None:
    return max((job["real_s"] for job in result.get("jobs", [])), default=None)


def names_cause(program: Program, finding: Json) -> bool:
    # The folders above are not compared, since a kept recording may be of another checkout.
    in_source = f"/{finding['file']}".endswith(f"/{program.source}")
    return in_source and finding["line"] in program.cause_lines


def verdict(program: Program, result: Json) -> str:
    if not result:
        return "wrong"
    truth, findings = program.truth, result["findings"]
    if "kind" not in truth:
        return "wrong" if findings else "right"
    if all(finding["kind"] == "unexplained" for finding in findings):
        return "silent"
    first = {**findings[0], "function": (findings[0]["function"] or "").rpartition(".")[2]}
    keys = truth.keys() & {"kind", "ranks", "function", "pattern"}
    agrees = all(first.get(key) == truth[key] for key in keys)
    return "right" if agrees and names_cause(program, first) else "wrong"


def score_gains(program: Program, result: Json, options: argparse.Namespace) -> Gains:
    whole_s = wall_s(result)

    def what_if(role: str, factor: float) -> Json:
        change = f"{program.truth[role]}={factor}"
        changed = report(options.binary, recording(program, options), "--what-if", change)
        return changed.get("what_if") or {}

    def error(predicted_s: float | None, real_s: float | None) -> float:
        if predicted_s is None or real_s is None or not whole_s:
            return 1.0
        return abs(predicted_s - real_s) / whole_s

    def holds(prediction: Json, real_s: float | None) -> bool:
        bounds: list[Any] = [prediction.get("low_s"), real_s, prediction.get("high_s")]
        return None not in bounds and bounds == sorted(bounds)

    half_s = wall_s(report(options.binary, recording(program, options, ".half")))
    none_s = wall_s(report(options.binary, recording(program, options, ".none")))
    half, none = what_if("function", 0.5), what_if("function", 0)
    saving_s = result["findings"][0]["saving_s"] if result.get("findings") else None
    mended_s = None if saving_s is None or whole_s is None else whole_s - saving_s
    errors = {"half": error(half.get("predicted_s"), half_s), "saving": error(mended_s, none_s)}
    if "decoy" in program.truth:
        errors["decoy"] = error(what_if("decoy", 0).get("predicted_s"), whole_s)
    return Gains(errors, {"range 0.5": holds(half, half_s), "range 0": holds(none, none_s)})


def print_totals(scores: list[Gains]) -> None:
    for name in dict.fromkeys(name for gains in scores for name in gains.errors):
        errors = [gains.errors[name] for gains in scores if name in gains.errors]
        median, worst = statistics.median(errors), max(errors)
        print(f"{name}: median error {median:.1%}, worst {worst:.1%}, of {len(errors)}")
    for name in dict.fromkeys(name for gains in scores for name in gains.in_range):
        print(f"{name}: holds {sum(gains.in_range[name] for gains in scores)} of {len(scores)}")


def first_finding_text(result: Json) -> str:
    if not result:
        return "the report failed"
    return "".join(f"{first['kind']}: {first['message']}" for first in result["findings"][:1])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", nargs="+", type=Path)
    parser.add_argument("--python", action="append", default=[], help="repeatable")
    parser.add_argument("--mpiexec", default=OPEN_MPI)
    parser.add_argument("--binary", default="pysample")
    parser.add_argument("--mpi", action="store_true", help="record MPI jobs with --mpi")
    parser.add_argument("--without-perf", action="store_true", help="record without perf events")
    parser.add_argument("--gains", action="store_true", help="also score the predicted gains")
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="keep the recordings as DIR/NAME, NAME.half and NAME.none, and use those there",
    )
    options = parser.parse_args()
    # The programs run in a scratch folder.
    if os.sep in options.binary:
        options.binary = os.path.abspath(options.binary)
    return options


def main() -> None:
    options = parse_options()
    programs = [read_program(path) for path in options.programs]
    score: collections.Counter[str] = collections.Counter()
    all_gains = []
    with tempfile.TemporaryDirectory() as scratch:
        options.keep = options.keep or Path(scratch)
        options.keep.mkdir(parents=True, exist_ok=True)
        for program in programs:
            result = report(options.binary, recording(program, options))
            outcome = verdict(program, result)
            score[outcome] += 1
            said = first_finding_text(result)
            print(f"{program.path.stem:24} {outcome:7} {said:.150}", flush=True)
            if options.gains and program.has_knob:
                all_gains.append(score_gains(program, result, options))
                print(f"{'':32} {all_gains[-1]}", flush=True)
    print_totals(all_gains)
    print(f"{score['right']} right, {score['silent']} silent, {score['wrong']} wrong")
    sys.exit(score["right"] < len(programs))


if __name__ == "__main__":
    main()
