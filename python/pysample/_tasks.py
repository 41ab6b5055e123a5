"""Named tasks. The collector library keeps them where a sampler can read them, if one runs."""

from __future__ import annotations

import ctypes
import functools
import inspect
from pathlib import Path
from typing import Any, AsyncGenerator, Callable, Generator, TypeVar, cast

from ._binary import find_binary

Function = TypeVar("Function", bound=Callable[..., Any])
LIBRARY = "libpysample_tasks.so"


@functools.lru_cache(maxsize=None)
def _collector() -> ctypes.PyDLL:
    path = Path(__file__).with_name(LIBRARY)
    if not path.exists():
        # The package runs from a source tree. Beside the binary's folder, the collector may be in
        # lib, lib64 or a folder such as lib/x86_64-linux-gnu.
        prefix = Path(find_binary()).parents[1]
        found = [
            *prefix.glob(f"lib*/pysample/{LIBRARY}"),
            *prefix.glob(f"lib/*/pysample/{LIBRARY}"),
        ]
        path = found[0] if found else prefix / "lib/pysample" / LIBRARY
    # PyDLL keeps the GIL, so a task never makes its thread wait for it.
    library = ctypes.PyDLL(str(path))
    library.pysample_task_name.restype = ctypes.c_void_p
    return library


class NamedTask:
    __slots__ = ("_begin", "_end", "_name", "_text")

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError('a task needs a name, as in @pysample.task("load")')
        self._text = name
        library = _collector()
        address = library.pysample_task_name(name.encode(errors="backslashreplace"))
        self._name = ctypes.c_void_p.from_param(address)
        self._begin, self._end = library.pysample_task_begin, library.pysample_task_end

    def __enter__(self) -> None:
        self._begin(self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._end(self._name)

    def __reduce__(self) -> tuple[Any, ...]:
        """joblib and Dask send a decorated function's task along with it."""
        return task, (self._text,)

    def __call__(self, function: Function) -> Function:
        if isinstance(function, (staticmethod, classmethod)):
            return cast(Function, type(function)(self(function.__func__)))
        if isinstance(function, type):
            raise TypeError("a task cannot decorate a class; decorate its methods")
        return cast(Function, functools.wraps(function)(self._wrapper(function)))

    def _wrapper(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def wait(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        # The task is closed between two items, since that time belongs to the consumer.
        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            inner = function(*args, **kwargs)
            resume, value = inner.send, None
            while True:
                try:
                    with self:
                        # The item is popped from a list, so that this frame does not keep it alive.
                        item = [resume(value)]
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = inner.send, (yield item.pop())
                except BaseException as error:
                    resume, value = inner.throw, error

        async def stream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            inner = function(*args, **kwargs)
            resume, value = inner.asend, None
            while True:
                try:
                    with self:
                        item = [await resume(value)]
                except StopAsyncIteration:
                    return
                try:
                    resume, value = inner.asend, (yield item.pop())
                except BaseException as error:
                    resume, value = inner.athrow, error

        if inspect.isgeneratorfunction(function):
            return generate
        if inspect.isasyncgenfunction(function):
            return stream
        return wait if inspect.iscoroutinefunction(function) else call


@functools.lru_cache(maxsize=4096)
def task(name: str) -> NamedTask:
    """Names a stretch of this thread's work: `with task("load"):`, or `@task("load")`."""
    return NamedTask(name)
