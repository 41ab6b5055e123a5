"""Named tasks. The collector library keeps them where a sampler can read them, if one runs."""

from __future__ import annotations

import ctypes
import functools
import inspect
from pathlib import Path
from typing import Any, Callable, TypeVar, cast

from ._binary import find_binary

Function = TypeVar("Function", bound=Callable[..., Any])
LIBRARY = "libpysample_tasks.so"


@functools.lru_cache(maxsize=None)
def _collector() -> ctypes.PyDLL:
    path = Path(__file__).with_name(LIBRARY)
    if not path.exists():  # The package runs from a source tree.
        path = Path(find_binary()).parents[1] / "lib/pysample" / LIBRARY
    # PyDLL keeps the GIL, so a task never makes its thread wait for it.
    library = ctypes.PyDLL(str(path))
    library.pysample_task_name.restype = ctypes.c_void_p
    return library


class NamedTask:
    __slots__ = ("_begin", "_end", "_name")

    def __init__(self, name: str) -> None:
        library = _collector()
        address = library.pysample_task_name(name.encode(errors="backslashreplace"))
        self._name = ctypes.c_void_p.from_param(address)
        self._begin, self._end = library.pysample_task_begin, library.pysample_task_end

    def __enter__(self) -> None:
        self._begin(self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._end(self._name)

    def __call__(self, function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def wait(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        wrapper = wait if inspect.iscoroutinefunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))


@functools.lru_cache(maxsize=4096)
def task(name: str) -> NamedTask:
    """Names a stretch of this thread's work: `with task("load"):`, or `@task("load")`."""
    return NamedTask(name)
