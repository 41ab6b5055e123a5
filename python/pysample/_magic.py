"""The `%%pysample` cell magic."""

from __future__ import annotations

import argparse
import ast
import atexit
import contextlib
import html
import linecache
import os
import shlex
import tempfile
import threading
from pathlib import Path
from typing import Any, Iterator

from ._binary import run
from ._recording import profile

USAGE = argparse.ArgumentParser(prog="%%pysample", description="Shows the cell's report.")
USAGE.add_argument("-r", "--rate", type=float, default=250, help="samples a second")
USAGE.add_argument("-o", "--output", help="keep the recording in this file")
USAGE.add_argument("--all-threads", action="store_true", help="show other threads than the cell's")


def _compile(shell: Any, cell: str, path: Path) -> tuple[Any, Any]:
    """The statements, and the last expression, whose value a notebook shows."""
    # IPython drops blank lines at the top, which would shift the line numbers.
    blank = cell[: len(cell) - len(cell.lstrip())].count("\n")
    source = "\n" * blank + shell.transform_cell(cell)
    module = ast.parse(source, str(path))
    last: ast.expr = ast.Constant(None, lineno=1, col_offset=0)
    is_silenced = source.rstrip().endswith(";")
    if module.body and isinstance(statement := module.body[-1], ast.Expr) and not is_silenced:
        last = statement.value
        module.body.pop()
    return (
        compile(module, path, "exec", shell.compile.flags, dont_inherit=True),
        compile(ast.Expression(last), path, "eval", shell.compile.flags, dont_inherit=True),
    )


@contextlib.contextmanager
def _earlier_cells_on_disk() -> Iterator[None]:
    """Writes earlier cells' sources for the report: a kernel names their files but writes none."""
    with contextlib.ExitStack() as written:
        for name in list(linecache.cache):
            path = Path(name)
            if path.parent.name == f"ipykernel_{os.getpid()}":
                # The report then says that the source is missing.
                with contextlib.suppress(OSError):
                    path.parent.mkdir(0o700, exist_ok=True)
                    with path.open("x", encoding="utf-8") as file:
                        written.callback(path.unlink, missing_ok=True)
                        file.writelines(linecache.getlines(name))
        yield


def register(shell: Any) -> None:
    # Later cells may call what an earlier one defined, so the sources stay until the kernel ends.
    sources = tempfile.TemporaryDirectory()
    atexit.register(sources.cleanup)

    def show(recording: Path, source: Path, page: Path, all_threads: bool) -> None:
        # The Jupyter kernel's own threads only wait, so they are hidden by default.
        view = [] if all_threads else [f"--thread={threading.get_native_id()}"]
        view.append(f"--root={source}")
        run("report", str(recording), *view, output=str(page))
        text = html.escape(page.read_text(encoding="utf-8"))
        style = "width:100%;height:900px;border:0"
        frame = f'<iframe title="pysample" sandbox="allow-scripts" style="{style}" srcdoc="{text}">'
        summary = run("report", str(recording), *view).stdout
        shell.display_pub.publish({"text/html": f"{frame}</iframe>", "text/plain": summary})

    def pysample(line: str, cell: str) -> Any:
        """Runs the cell under pysample, and shows the report. `%%pysample -h` lists the options."""
        try:
            options = USAGE.parse_args(shlex.split(line))
            if options.output and not options.output.endswith(".prof"):
                USAGE.error("-o keeps a recording, so its name must end in .prof")
        except SystemExit:
            return None
        with tempfile.TemporaryDirectory() as name, _earlier_cells_on_disk():
            source = Path(sources.name, f"cell{shell.execution_count}.py")
            source.write_text(cell, encoding="utf-8")
            statements, last = _compile(shell, cell, source)
            recording = profile(options.output or Path(name, "cell.prof"), rate=options.rate)
            recording.__enter__()
            try:
                exec(statements, shell.user_global_ns, shell.user_ns)
                return eval(last, shell.user_global_ns, shell.user_ns)
            finally:
                recording.__exit__()
                show(recording.path, source, Path(name, "report.html"), options.all_threads)

    shell.register_magic_function(pysample, "cell")
