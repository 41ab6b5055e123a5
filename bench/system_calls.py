#!/usr/bin/env python3
"""How many system calls return early under pysample: with a short count, or with EINTR.

Each cell is "affected calls/samples in the call", and a * marks one that reached the time limit
before its number of calls. For a native thread and for the mixed shape, the samples include the
work between the calls. The whole table takes over an hour; each filter can be repeated.
"""

import argparse
import dataclasses
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))

from tests.e2e.support.system_calls import (  # noqa: E402
    PLACEMENTS,
    ROUTES,
    SHAPES,
    Driver,
    Outcome,
    Setting,
    read_outcomes,
)
from tests.e2e.support.without_perf import perf_is_allowed  # noqa: E402

LABEL_WIDTH, CELL_WIDTH = 46, 20


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kinds", nargs="*", metavar="KIND", help="a kind or a family of them (default: all)")
    add("--list", action="store_true", help="print the kinds and their families")
    add("--route", action="append", choices=ROUTES, help="default: all")
    add("--shape", action="append", choices=SHAPES, help="default: plain")
    add("--rate", action="append", type=int, help="default: 100 and 1000")
    add("--placement", action="append", choices=PLACEMENTS, help="default: pinned and free")
    add("--perf", action="append", choices=["yes", "no"], help="default: both")
    add("--alone", action="store_true", help="run without pysample, as a check of the program")
    add("--calls", type=int, default=20_000, help="for each cell (default: %(default)s)")
    add("--seconds", type=float, default=5, help="each cell's time limit (default: %(default)s)")
    add("--pysample", type=Path, default=os.environ.get("PYSAMPLE", ROOT / "build/bin/pysample"))
    add("--python", type=Path, default="/usr/bin/python3", help="3.11 or later, with its headers")
    add("--json", action="store_true", help="print a line of JSON for each cell")
    options = parser.parse_args()
    options.perf = options.perf or ["yes", "no"]
    if "yes" in options.perf and not (options.alone or options.list or perf_is_allowed()):
        parser.error("perf events are forbidden here: give --perf no")
    return options


def settings_of(options: argparse.Namespace) -> list[Setting | None]:
    """The columns. None stands for the program alone."""
    if options.alone:
        return [None]
    rates, placements = options.rate or [100, 1000], options.placement or ["pinned", "free"]
    combinations = itertools.product(options.perf, rates, placements)
    return [Setting(rate, placement, perf == "yes") for perf, rate, placement in combinations]


def measure(
    driver: Driver, kind: str, shape: str, setting: Setting | None, options: argparse.Namespace
) -> list[Outcome]:
    """Gives an outcome for each route. Each has a process of its own, and so a fresh sampler."""
    limits = ["--calls", str(options.calls), "--seconds", str(options.seconds)]
    outcomes = []
    for route in options.route or ROUTES:
        with tempfile.TemporaryDirectory() as folder:
            profile = Path(folder, "stacks.txt")
            binary = options.pysample.absolute()
            command = driver.recorded(binary, setting, profile) if setting else driver.command
            output = subprocess.check_output(
                [*command, kind, "--route", route, *SHAPES[shape], *limits],
                cwd=folder,
                env=os.environ | driver.environment,
                text=True,
                timeout=options.seconds + 60,
            )
            outcomes += read_outcomes(output, profile if setting else None)
    return outcomes


def cell(outcome: Outcome, calls: int) -> str:
    if outcome.unavailable:
        return "unavailable"
    return f"{outcome.affected}/{outcome.samples}{'*' if outcome.calls < calls else ' '}"


def print_row(label: str, cells: list[str]) -> None:
    print(label.ljust(LABEL_WIDTH) + "".join(text.rjust(CELL_WIDTH) for text in cells), flush=True)


def print_json(outcome: Outcome, shape: str, setting: Setting | None) -> None:
    fields = dataclasses.asdict(outcome) | (dataclasses.asdict(setting) if setting else {})
    print(json.dumps(fields | {"shape": shape, "affected": outcome.affected}), flush=True)


def print_table(driver: Driver, options: argparse.Namespace) -> None:
    settings = settings_of(options)
    if not options.json:
        print_row("kind, route, shape", [f"{setting or 'alone'} " for setting in settings])
    calls = affected = 0
    for kind, shape in itertools.product(
        driver.families(options.kinds), options.shape or ["plain"]
    ):
        columns = [measure(driver, kind, shape, setting, options) for setting in settings]
        for row in zip(*columns, strict=True):
            calls += sum(outcome.calls for outcome in row)
            affected += sum(outcome.affected for outcome in row)
            if options.json:
                for outcome, setting in zip(row, settings, strict=True):
                    print_json(outcome, shape, setting)
            else:
                cells = [cell(outcome, options.calls) for outcome in row]
                print_row(f"{kind}, {row[0].route}, {shape}", cells)
    if not options.json:
        print(f"{affected:,} of {calls:,} calls were affected.")


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        driver = Driver(options.python, Path(folder))
        if options.list:
            for kind, family in driver.families(options.kinds).items():
                print(f"{family:12} {kind}")
        else:
            print_table(driver, options)


if __name__ == "__main__":
    main()
