"""What `pysample report --json` says, as plain objects."""

from __future__ import annotations

import dataclasses
import json
import os
import tempfile
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Sequence, TypeVar

from ._binary import run

if TYPE_CHECKING:
    import pstats

Row = TypeVar("Row")


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    remedy: str
    seconds: float
    ranks: list[int]
    function: str | None
    file: str | None
    line: int | None
    saving_s: float
    pattern: str | None
    callee: str | None
    inferred: bool
    jobs: list[str]


@dataclass(frozen=True)
class Process:
    """A rank, a child of one, or a program without a launcher."""

    rank: int | None
    job: str | None
    host: str
    clock_lead_s: float
    pid: int
    wall_s: float
    user_s: float
    system_s: float
    runqueue_s: float
    python_s: float
    native_s: float
    mpi_s: float
    gpu_s: float
    io_s: float
    sleep_s: float
    cpu_wait_s: float
    startup_s: float
    unknown_s: float
    peak_rss_bytes: int
    read_bytes: int
    written_bytes: int
    samples: int
    missed: int
    complete: bool
    throttled_s: float
    disk_read_bytes: int
    disk_written_bytes: int
    context_switches: int
    minor_faults: int
    major_faults: int
    rate_hz: float | None
    path: str
    kind: str
    parent_pid: int
    python: str
    command: list[str]
    cores: list[int]
    cpu_limit: float | None
    memory_limit_bytes: int | None
    thread_variables: list[str]
    max_threads: int
    threads: list[dict[str, Any]]
    exit_status: int | None
    signal: int | None


@dataclass(frozen=True)
class MpiCall:
    call: str
    file: str | None
    line: int | None
    seconds: float
    ranks: list[int]
    min_s: float
    mean_s: float
    max_s: float
    method: str | None
    wait_s: float | None
    transfer_s: float | None
    job: str | None
    function: str | None
    inferred: bool
    longest_s: float | None
    bytes: int | None


@dataclass(frozen=True)
class MpiCount:
    job: str | None
    call: str
    calls: int
    bytes: int


@dataclass(frozen=True)
class Messages:
    """All that one rank has sent to another."""

    job: str | None
    source: int
    destination: int
    count: int
    bytes: int


@dataclass(frozen=True)
class Wait:
    rank: int
    call: str | None
    waits_for: list[int] | None
    tag: int | None
    job: str | None
    method: str | None
    waits_for_count: int | None
    root: int | None
    bytes: int | None
    any_source: bool
    inferred: bool
    in_cycle: bool
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Hotspot:
    function: str
    file: str
    line: int
    self_s: float | None  # The times are None for a file that only counts samples.
    total_s: float | None
    samples: int
    critical_s: float | None
    waiting_s: float | None
    unknown_s: float | None
    self_samples: int | None = None  # Only such a file has this.


@dataclass(frozen=True)
class Line:
    function: str
    file: str
    line: int
    seconds: float | None
    samples: int
    critical_s: float | None
    python_s: float | None
    native_s: float | None
    system_s: float | None
    waiting_s: float | None
    unknown_s: float | None
    callee: str | None


@dataclass(frozen=True)
class Allocation:
    """What one line of one rank has allocated, in a recording by `record --memory`."""

    rank: int | None
    function: str | None
    file: str | None
    line: int | None
    peak_bytes: int
    live_bytes: int
    allocated_bytes: int
    estimated: bool
    job: str | None


@dataclass(frozen=True)
class Task:
    name: str
    seconds: float
    count: int | None
    median_s: float | None
    first_s: float | None
    last_s: float | None
    max_s: float | None
    ranks: list[dict[str, Any]]


@dataclass(frozen=True)
class Loop:
    """The steps of one `for` loop."""

    function: str
    file: str
    line: int
    job: str | None
    seconds: float
    count: int
    median_s: float
    first_s: float
    last_s: float
    max_s: float | None
    slowest: list[dict[str, Any]]


class Report:
    """Each list has the largest first, and `pandas.DataFrame` takes any of them."""

    def __init__(self, words: Sequence[str]) -> None:
        result = run("report", "--json", *words)
        if result.stderr:
            warnings.warn(result.stderr.strip(), RuntimeWarning, stacklevel=3)
        self._words = words
        self.json: dict[str, Any] = json.loads(result.stdout)
        self.findings = self._table(Finding, "findings")
        self.ranks = self.processes = self._table(Process, "processes")
        self.mpi = self._table(MpiCall, "mpi")
        self.mpi_calls = self._table(MpiCount, "mpi_calls")
        self.messages = self._table(Messages, "messages")
        self.waits = self._table(Wait, "waits")
        self.hotspots = self._table(Hotspot, "functions")
        self.lines = self._table(Line, "lines")
        self.allocations = self._table(Allocation, "allocations")
        self.steps = self._table(Loop, "steps")
        self.tasks = self._table(Task, "tasks")

    def _table(self, kind: type[Row], key: str) -> list[Row]:
        # The binary may be a later version, with more keys.
        names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
        return [kind(**{name: row[name] for name in names & set(row)}) for row in self.json[key]]

    def rows(self, table: str = "hotspots") -> list[dict[str, Any]]:
        """One of the lists, such as "ranks" or "mpi", as dicts."""
        return [dataclasses.asdict(row) for row in getattr(self, table)]

    def to_pstats(self) -> pstats.Stats:
        """All ranks, summed."""
        import pstats

        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "all.prof")
            run("convert", *self._words, output=path)
            return pstats.Stats(path)

    def __str__(self) -> str:
        return run("report", *self._words).stdout


def load(*paths: str | os.PathLike[str], options: Sequence[str] = ()) -> Report:
    """Reads profiles or folders of them. `options` choose a view, as in ["--rank", "2"]."""
    return Report([*options, *map(os.path.abspath, paths)])
