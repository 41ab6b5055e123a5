"""Python's side of pysample. All sampling and analysis happen in the `pysample` program."""

from typing import Any

from ._binary import Error
from ._recording import profile
from ._report import (
    Allocation,
    Finding,
    Hotspot,
    Line,
    Loop,
    Messages,
    MpiCall,
    MpiCount,
    Process,
    Report,
    Task,
    Wait,
    load,
)
from ._tasks import task

__all__ = [
    "Allocation",
    "Error",
    "Finding",
    "Hotspot",
    "Line",
    "Loop",
    "Messages",
    "MpiCall",
    "MpiCount",
    "Process",
    "Report",
    "Task",
    "Wait",
    "load",
    "profile",
    "task",
]


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext pysample`."""
    from ._magic import register

    register(shell)
