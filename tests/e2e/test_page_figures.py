"""The page's figures equal those of `report --json`, whatever is selected."""

import json
import random
import re
import sys
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlencode

import pytest

from support.tools import EXAMPLES

SELECTIONS = 6
ROUNDING = 0.0051
POOL = """
    import concurrent.futures, multiprocessing, statistics, time
    def task(count):
        return sum(i * i for i in range(count))
    if __name__ == "__main__":
        with concurrent.futures.ThreadPoolExecutor(2) as threads:
            list(threads.map(time.sleep, [0.1, 0.2]))
            context = multiprocessing.get_context("spawn")
            with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
                list(pool.map(task, [2_000_000] * 3))
                list(pool.map(statistics.variance, [range(300_000)] * 3))
"""
MEMORY = """
    import time
    kept = []
    def scratch(size):
        block = bytearray(size)
        time.sleep(0.15)
    for step in range(12):
        kept.append(bytearray(3_000_000))
        scratch(40_000_000 if step == 5 else 5_000_000)
"""


def numbers(cells):
    return [float(cell.removesuffix(" s") or 0) for cell in cells]


def as_bytes(text):
    amount, unit = text.split() if text else (0, "B")
    return float(amount) * 1024 ** ["B", "KiB", "MiB", "GiB"].index(unit)


def selections(data, randomness):
    """Each is the keys of the page's address, and the options that choose the same for `report`."""
    yield {}, []
    rows = data["rows"]
    for _ in range(SELECTIONS if rows[0]["lane"] else 0):
        edges = sorted(randomness.sample(range(data["bins"] + 1), 2))
        start, end = (
            f"{(data['startMicros'] + edge * data['binMicros']) / 1e6:.6f}" for edge in edges
        )
        keys, options = {"from": start, "to": end}, ["--from", start, "--to", end]
        chosen = sorted(randomness.sample(range(len(rows)), randomness.randint(1, len(rows))))
        threads = list(enumerate(rows[chosen[0]]["threads"]))
        kind = randomness.choice(["ranks", "process", "threads"]) if threads else "ranks"
        if kind == "ranks":
            keys["rows"] = ",".join(map(str, chosen))
        else:
            chosen, (_, one) = chosen[:1], randomness.choice(threads)
            picked = [entry for entry in threads if entry[1]["process"] == one["process"]]
            picked = picked if kind == "process" else randomness.sample(threads, 2)
            keys["threads"] = ",".join(f"{chosen[0]}.{place}" for place, _ in picked)
            options += [f"--thread={thread['label'].split()[-1]}" for _, thread in picked]
        if rows[0]["rank"] is not None:
            options += ["--rank", ",".join(str(rows[index]["rank"]) for index in chosen)]
        yield keys, options


def assert_same_functions(head, table, truth):
    shown = [dict(zip(head, row, strict=True)) for row in table]
    parts = {"Self": "self_s", "Total": "total_s"} | {"Waiting": "waiting_s"}
    parts = {column: key for column, key in parts.items() if column in head}
    # Labels shorten paths, so the rows are compared in the order of their figures.
    for column, key in parts.items():
        expected = sorted((row[key] for row in truth if row["total_s"] > 0), reverse=True)
        found = sorted(numbers(row[column] for row in shown), reverse=True)
        assert found[: len(expected)] == pytest.approx(expected[: len(found)], abs=ROUNDING), column
    for function in truth[:3]:
        name = function["function"].strip("<>")
        assert any(
            name in row["Function"]
            and abs(numbers([row["Self"]])[0] - function["self_s"]) < ROUNDING
            for row in shown
        ), function


def assert_same_lines(head, table, truth, source, has_threads):
    shown = {int(row[-2]): dict(zip(head, row, strict=True)) for row in table if len(row) > 1}
    seconds, memory = defaultdict(float), defaultdict(lambda: [0, 0, 0])
    for line in truth["lines"]:
        seconds[line["line"]] += line["seconds"] * (line["file"] == source)
    for line in truth["allocations"]:
        for index, key in enumerate(["peak_bytes", "live_bytes", "allocated_bytes"]):
            memory[line["line"]][index] += line[key] * (line["file"] == source)
    for number, row in shown.items():
        assert numbers([row["Own"]]) == pytest.approx([seconds[number]], abs=ROUNDING), row
        if "Allocated" in row and not has_threads:
            found = [as_bytes(row[key]) for key in ("At the peak", "At the end", "Allocated")]
            assert found == pytest.approx(memory[number], rel=0.05), row


@pytest.mark.parametrize("kind", ["mpi", "pool", "memory", "cprofile"])
def test_random_selections(kind, run, pysample, python, mpi, script, read, tmp_path):
    record = ["record", "-r", 100, "-o", "p/"]
    if kind == "mpi":
        stack, source = mpi("openmpi4"), EXAMPLES / "slow_rank.py"
        pysample(*record, "--", *stack.mpiexec(3), stack.python, source, "--steps", 10)
    elif kind == "cprofile":
        source = script(
            "import asyncio, json, numpy\nsum(map(lambda x: x, (i for i in range(9999))))"
        )
        (tmp_path / "p").mkdir()
        run([sys.executable, "-m", "cProfile", "-o", "p/in.prof", source])
    else:
        source = script(POOL if kind == "pool" else MEMORY)
        pysample(*record, *["--memory"] * (kind == "memory"), python(), source)
    page = tmp_path / "report.html"
    pysample("report", "p", "-o", page)
    data = json.loads(re.search(r'application/json">(.*?)</script>', page.read_text(), re.S)[1])
    chosen = list(selections(data, random.Random(30)))
    steps = []
    for keys, _ in chosen:
        keys = {**keys, "functions.rows": 10_000, "file": str(Path(source))}
        for name, table in ("Functions", "#functions"), ("Source", "#source"):
            steps += [("go_to", page, urlencode({**keys, "tab": name}))]
            steps += [("texts", f"{table} th"), ("table", table)]
    seen = iter(read(page, *steps))

    compared = 0
    for keys, options in chosen:
        function_head, functions, line_head, lines = (next(seen) for _ in range(4))
        result = pysample("report", "--json", "p", *options, check=False)
        if result.returncode != 0 or not json.loads(result.stdout)["functions"]:
            assert functions == [], keys
            continue
        truth, compared = json.loads(result.stdout), compared + 1
        assert_same_functions(function_head, functions, truth["functions"])
        if kind == "cprofile":
            assert len(functions) >= len(truth["functions"]) > 500
            own = [row for row in truth["functions"] if row["file"] == str(source)]
            texts = [row[0] for row in lines if len(row) == 1]
            assert len(texts) == len(own) == 3, "two of them begin on one line"
            for row in own:
                assert any(
                    row["function"] in text and f"{row['self_s']:.2f} s own" in text
                    for text in texts
                )
        else:
            assert_same_lines(line_head, lines, truth, str(source), "threads" in keys)
    assert compared > len(chosen) / 2
