"""Runs tests/e2e/system_calls/driver.py, alone or under pysample, and reads what it found.

bench/system_calls.py uses this too, so it has types and does without pytest.
"""

import collections
import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .without_perf import without_perf

SOURCES = Path(__file__).resolve().parents[1] / "system_calls"
ROUTES = ["python", "extension", "extension-gil", "ctypes", "native-thread"]
# The program is pinned to pysample's core, or both are free, or each is pinned to its own.
PLACEMENTS = ["pinned", "free", "apart"]
# The driver's options for the ways in which a program may arrange its calls.
SHAPES = {
    "plain": [],
    "large": ["--size", str(4 << 20)],
    "new-threads": ["--new-threads"],
    "bytecode": ["--bytecode-ms", "0.1"],
    "mixed": ["--compute-ms", "2"],
    "threads": ["--neighbours"],
}


@dataclass(frozen=True)
class Setting:
    """How pysample runs."""

    rate: int
    placement: str
    perf: bool

    def __str__(self) -> str:
        return f"{self.rate}Hz-{self.placement}-{'perf' if self.perf else 'noperf'}"


@dataclass
class Outcome:
    """What became of one kind of call, made by one route."""

    kind: str
    route: str
    caller: str = ""
    calls: int = 0
    short: int = 0
    interrupted: int = 0
    other: dict[str, int] = field(default_factory=dict)  # other wrong results, by errno or value
    seconds: float = 0
    samples: int = 0  # those in the caller, which does nothing but the call
    unavailable: str = ""  # why this machine cannot make the call

    @property
    def affected(self) -> int:
        return self.short + self.interrupted + sum(self.other.values())


class Driver:
    """The driver for one interpreter, with its extension built in `folder`."""

    def __init__(self, python: Path, folder: Path) -> None:
        self.command = [str(python), "-B", str(SOURCES / "driver.py")]
        self.environment = {"PYTHONPATH": str(folder)}
        query = "import sysconfig; print(sysconfig.get_path('include'))"
        headers = subprocess.check_output([python, "-c", query], text=True).strip()
        compiler = ["cc", "-O2", "-Wall", "-shared", "-fPIC", "-pthread", f"-I{headers}"]
        source, library = SOURCES / "extension.c", folder / "extension.so"
        subprocess.run([*compiler, source, "-o", library], check=True)

    def families(self, kinds: Sequence[str] = ()) -> dict[str, str]:
        """The family of each kind, for all kinds or for the named kinds and families."""
        command, environment = [*self.command, "--list", *kinds], os.environ | self.environment
        families: dict[str, str] = json.loads(subprocess.check_output(command, env=environment))
        return families

    def recorded(self, binary: Path, setting: Setting, profile: Path) -> list[str]:
        """The command that runs the driver under pysample, and writes collapsed stacks."""
        # The driver's children are only the other ends of its pipes and sockets.
        options = ["-q", "--threads", "--no-subprocesses", "-r", str(setting.rate)]
        words = [str(binary), "record", *options, "-o", str(profile), "--", *self.command]
        cores = sorted(os.sched_getaffinity(0))
        chosen = os.getpid() % len(cores)  # Runs side by side should not all take one core.
        if setting.placement != "free":
            words = ["taskset", "-c", str(cores[chosen]), *words]
        if setting.placement == "apart":
            words += ["--core", str(cores[chosen - 1])]
        return words if setting.perf else [*without_perf(), *words]


def read_outcomes(output: str, profile: Path | None = None) -> list[Outcome]:
    """The outcomes that the driver printed, with their samples in the profile."""
    samples = collections.Counter[str]()
    for line in profile.read_text(errors="replace").splitlines() if profile else []:
        stack, count = line.rsplit(" ", 1)
        for name in {frame.split(" (")[0].removeprefix("thread ") for frame in stack.split(";")}:
            samples[name] += int(count)
    outcomes = [Outcome(**json.loads(line)) for line in output.splitlines()]
    for outcome in outcomes:
        outcome.samples = samples[outcome.caller]
    return outcomes
