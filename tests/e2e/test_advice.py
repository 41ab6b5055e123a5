"""Advice on slow code, from real interpreters and libraries. bench/advice/ has many more shapes."""

import os
import re
import sys

import pytest

from support.interpreters import CPYTHONS
from support.perf import WITH_AND_WITHOUT_PERF

# Each function gets the same CPU time, whatever the machine's speed and load. A comment names the
# pattern that its line should get, and the other functions only resemble those.
START = """
    import time
    def rounds():
        end = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID) + 0.5
        while time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID) < end:
            yield
"""
PLAIN = """
    class Log:
        text = ""
    def search(items=list(range(3000))):
        for _ in rounds():
            found = -1 in items  # linear-search
    def grow(log=Log()):
        for _ in rounds():
            log.text = log.text + "x" * 100  # growing-copy
    def slide(window=[0] * 3000):
        for _ in rounds():
            window = window[1:] + [0]
    search(), grow(), slide()
"""
NUMPY = """
    import numpy as np
    a, point = np.ones(20_000), np.ones(3)
    def elements():
        for _ in rounds():
            for i in range(1, 1000):
                a[i] = (a[i - 1] + a[i + 1]) / 2  # element-loop
    def builtin():
        for _ in rounds():
            largest = max(a)  # element-loop
    def small():
        for _ in rounds():
            length = np.linalg.norm(np.cross(point, point))  # small-calls
    def grow(out=np.zeros(0)):
        for _ in rounds():
            out = np.append(out, a[:20])  # growing-copy
    def blocks():
        for _ in rounds():
            np.sin(a, out=a)
    elements(), builtin(), small(), grow(), blocks()
"""
PANDAS = """
    import gzip, os
    import pandas as pd
    df, data = pd.DataFrame({"x": range(500), "y": 1.0}), os.urandom(100_000).hex().encode()
    def product(row):
        return row["x"] * row["y"]
    def rows():
        for _ in rounds():
            df.apply(product, axis=1)  # row-loop
    def grow(table=None):
        for _ in rounds():
            if table is None:
                table = df
            else:
                table = pd.concat([table, df])  # growing-copy
    def slide(table=df):
        for _ in rounds():
            table = pd.concat([table[500:], df])
    def save():
        with gzip.open("out.gz", "wb") as file:
            for _ in rounds():
                file.write(data)  # compression
    rows(), grow(), slide(), save()
"""


def marked(path):
    lines = enumerate(path.read_text().splitlines(), 1)
    return {(mark[1], number) for number, line in lines if (mark := re.search(r"# (\S+)$", line))}


def advised(result):
    return {(each["pattern"], each["line"]) for each in result["findings"] if each["pattern"]}


@pytest.mark.parametrize("version", CPYTHONS)
def test_each_python_shows_its_operands(pysample, script, python, report, version):
    program = script(START + PLAIN)
    pysample("record", "-r", 250, "-o", "out.prof", python(version), program)
    assert advised(report("out.prof")) == marked(program)


# With many lines in one run, one that waits for a core soon has too little evidence for advice.
@pytest.mark.alone
@WITH_AND_WITHOUT_PERF
@pytest.mark.parametrize("numpy", [1, 2])
def test_arrays(run, binary, script, python, report, wrapper, numpy):
    program = script(START + NUMPY)
    interpreter = python() if numpy == 1 else sys.executable
    run([*wrapper, binary, "record", "-r", 250, "-o", "out.prof", interpreter, program])
    assert advised(report("out.prof")) == marked(program)


@pytest.mark.alone
def test_frames_and_compression(pysample, script, report):
    program = script(START + PANDAS)
    pysample("record", "-r", 250, "-o", "out.prof", sys.executable, program)
    # The import's time depends on the machine, and would decide what is a tenth of the run.
    result = report("out.prof", "--from", report("out.prof")["jobs"][0]["startup_s"])
    assert advised(result) == marked(program)
    assert "io" not in [each["kind"] for each in result["findings"]]


def test_jax_compiles_for_each_new_shape(pysample, script, report):
    program = script("""
        import jax, numpy as np
        step = jax.jit(lambda x: jax.numpy.sin(x).cumsum())
        for size in range(1, 25):
            step(np.ones(size))  # recompiling
        """)
    pysample("record", "-r", 250, "-o", "out.prof", sys.executable, program)
    assert advised(report("out.prof")) == marked(program)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("latin-1", "\r"), ("utf-8", "\n")]
)
def test_the_source_is_quoted_until_it_changes(
    pysample, python, report, tmp_path, encoding, newline
):
    line = "for _ in range(600): found = -1 in items  # \x1b[2J"
    lines = [f"# coding: {encoding.removesuffix('-sig')}", "items = [0] * 3000  # é"]
    lines += ["import time", "end = time.time() + 0.5", "while time.time() < end:", "\t" + line]
    program = tmp_path / "search.py"
    program.write_bytes(newline.join(lines).encode(encoding))
    pysample("record", "-r", 250, "-o", "out.prof", python(), program)
    [finding] = [each for each in report("out.prof")["findings"] if each["pattern"]]
    assert finding["message"].endswith("\n" + line) and "set(items)" in finding["remedy"]
    text = pysample("report", "out.prof").stdout
    assert text.count("found = -1 in items") == 2 and "\x1b" not in text
    assert re.search(r"Python +native +system", text)
    os.utime(program)
    assert "found = -1" not in pysample("report", "out.prof").stdout
