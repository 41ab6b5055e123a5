#!/usr/bin/env python3
"""Scores the advice on the programs in advice/, whose mistakes are model-labelled.

slow_NAME.py makes one mistake, and mends it when given the argument `rewrite`. Both ways it prints
the same result, and to stderr `seconds: X`, the CPU time of the part that the advice is about. The
lines that a finding may name end in `# slow: PATTERN`. healthy_NAME.py only resembles a slow one.
Advice is a finding with a `pattern`. The exit status is 1 unless all of this holds:

  - At least 90% of the slow programs get their pattern on a marked line.
  - No slow program gets advice with another pattern or on another line.
  - No healthy program or rewrite gets advice.
  - Each rewrite prints what its slow program does, and its timed part is at least twice as fast.
  - Every run and report succeeds, and not every program is skipped for lack of a module.
"""

import argparse
import ast
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from verdicts import SECONDS_ALLOWED, WITHOUT_PERF, Json, report

LEAST_RIGHT = 0.9
LEAST_SPEED_UP = 2
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")}


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Program:
    path: Path
    modules: set[str]
    # The pattern of each marked line. A healthy program has none.
    marks: dict[int, str]


@dataclass(frozen=True)
class Run:
    advice: list[Json]
    output: str
    errors: str

    def timed_s(self) -> float:
        match = re.search(r"^seconds: (\S+)$", self.errors, re.MULTILINE)
        if not match:
            raise RunFailed("it did not print `seconds: X`")
        return float(match[1])


@dataclass
class Score:
    program: Program
    lacks: list[str] = field(default_factory=list)
    failure: str = ""
    right: list[Json] = field(default_factory=list)
    stray: list[Json] = field(default_factory=list)
    # Advice to a healthy program or to a rewrite.
    needless: list[Json] = field(default_factory=list)
    differs: bool = False
    speed_up: float | None = None

    def __str__(self) -> str:
        if self.lacks:
            return f"skipped no {', '.join(self.lacks)}"
        if self.failure:
            return f"failed  {self.failure}"
        if self.stray or self.needless:
            verdict = "wrong"
        else:
            verdict = "silent" if self.program.marks and not self.right else "right"
        words = [advice_text(finding) for finding in self.right]
        words += [f"stray {advice_text(finding)}" for finding in self.stray]
        whose = "the rewrite gets" if self.program.marks else "gets"
        words += [f"{whose} {advice_text(finding)}" for finding in self.needless]
        words += ["the outputs differ"] if self.differs else []
        words += [] if self.speed_up is None else [f"{self.speed_up:.1f} times as fast"]
        return f"{verdict:7} {', '.join(words)}".rstrip()


def advice_text(finding: Json) -> str:
    return f"{finding['pattern']} at {Path(finding['file'] or '?').name}:{finding['line']}"


def imported_modules(text: str) -> set[str]:
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def read_program(path: Path) -> Program:
    text = path.read_text()
    marks = {
        number: match[1]
        for number, line in enumerate(text.splitlines(), 1)
        if (match := re.search(r"# slow: (\S+)$", line))
    }
    if path.name.startswith("slow_") != bool(marks):
        sys.exit(f"{path} must have `# slow: PATTERN` if and only if its name starts with slow_.")
    return Program(path.resolve(), imported_modules(text), marks)


@functools.cache
def has_module(python: str, module: str) -> bool:
    lacks_it = f"import importlib.util; exit(importlib.util.find_spec({module!r}) is None)"
    return subprocess.call([python, "-c", lacks_it]) == 0


def record(program: Program, arguments: list[str], options: argparse.Namespace, to: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # Only a run that ended well is kept.
        fresh = Path(scratch, "run")
        fresh.mkdir()
        words = ["timeout", "-k", "5", str(SECONDS_ALLOWED)]
        words += [sys.executable, str(WITHOUT_PERF)] if options.without_perf else []
        words += [options.pysample, "record", "-q", "-o", str(fresh / "run.prof"), "--"]
        words += [options.python, "-B", str(program.path), *arguments]
        variables = {**os.environ, **ONE_THREAD}
        ended = subprocess.run(words, cwd=scratch, env=variables, capture_output=True, text=True)
        if ended.returncode != 0:
            last_line = ended.stderr.strip().rpartition("\n")[2]
            raise RunFailed(f"exit status {ended.returncode}: {last_line}")
        (fresh / "stdout").write_text(ended.stdout)
        (fresh / "stderr").write_text(ended.stderr)
        shutil.move(fresh, to)


def run(program: Program, options: argparse.Namespace, *arguments: str) -> Run:
    """The advice on a run, which is recorded unless it is there already."""
    folder = options.keep / ".".join([program.path.stem, *arguments])
    if not folder.exists():
        record(program, list(arguments), options, folder)
    result = report(options.pysample, folder / "run.prof")
    if not result:
        raise RunFailed("the report failed")
    advice = [finding for finding in result["findings"] if finding.get("pattern")]
    return Run(advice, (folder / "stdout").read_text(), (folder / "stderr").read_text())


def is_right(program: Program, finding: Json) -> bool:
    # The folders are not compared, since a kept recording may be of another checkout.
    in_program = Path(finding["file"] or "").name == program.path.name
    return in_program and bool(program.marks.get(finding["line"]) == finding["pattern"])


def score(program: Program, options: argparse.Namespace) -> Score:
    if lacks := sorted(name for name in program.modules if not has_module(options.python, name)):
        return Score(program, lacks=lacks)
    try:
        first = run(program, options)
        if not program.marks:
            return Score(program, needless=first.advice)
        rewrite = run(program, options, "rewrite")
        return Score(
            program,
            right=[finding for finding in first.advice if is_right(program, finding)],
            stray=[finding for finding in first.advice if not is_right(program, finding)],
            needless=rewrite.advice,
            differs=first.output != rewrite.output,
            # A short part can read as no time at all.
            speed_up=first.timed_s() / max(rewrite.timed_s(), 1e-3),
        )
    except RunFailed as failure:
        return Score(program, failure=str(failure))


def print_totals(scores: list[Score]) -> bool:
    """Returns whether every check holds."""
    tried = [each for each in scores if not each.lacks]
    slow = [each for each in tried if each.program.marks]
    right = sum(bool(each.right) for each in slow)
    print(f"\nslow programs with the right pattern and line: {right} of {len(slow)}")
    faults = {
        "slow programs with other advice": [each for each in slow if each.stray],
        "healthy programs and rewrites with advice": [each for each in tried if each.needless],
        "pairs whose output differs": [each for each in slow if each.differs],
        "failed": [each for each in tried if each.failure],
    }
    skipped = [each for each in scores if each.lacks]
    for title, members in {**faults, "skipped for lack of a module": skipped}.items():
        names = ", ".join(each.program.path.stem for each in members)
        print(f"{title}: {len(members)}" + (f" ({names})" if names else ""))
    speed_ups = [(s.speed_up, s.program.path.stem) for s in slow if s.speed_up is not None]
    if speed_ups:
        print("smallest speed-up: {:.1f} ({})".format(*min(speed_ups)))
    return (
        bool(tried)
        and right >= LEAST_RIGHT * len(slow)
        and not any(faults.values())
        and all(speed_up >= LEAST_SPEED_UP for speed_up, _ in speed_ups)
    )


def executable(name: str) -> str:
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"cannot run {name}")
    # The programs run in a scratch folder.
    return os.path.abspath(path)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", nargs="+", type=Path)
    parser.add_argument("--python", type=executable, default=sys.executable, metavar="EXE")
    parser.add_argument("--pysample", type=executable, default="pysample", metavar="PATH")
    parser.add_argument("--without-perf", action="store_true", help="record without perf events")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="programs at a time")
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="keep the runs as DIR/NAME and NAME.rewrite, and use those there, whichever "
        "interpreter and options made them",
    )
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    programs = [read_program(path) for path in options.programs]
    scores = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        options.keep = options.keep or Path(scratch)
        options.keep.mkdir(parents=True, exist_ok=True)
        for each in pool.map(functools.partial(score, options=options), programs):
            print(f"{each.program.path.stem:28} {each}", flush=True)
            scores.append(each)
    sys.exit(not print_totals(scores))


if __name__ == "__main__":
    main()
