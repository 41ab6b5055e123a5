"""Prints overhead.py's figures for pysample and its peers as one table, and draws a chart.

usage: table.py PYTHON_3_15 CHART.svg
"""

import json
import subprocess
import sys
from pathlib import Path

OVERHEAD = Path(__file__).with_name("overhead.py")
TITLES = {
    "floor": "The floor",
    "pysample": "pysample",
    "pysample-noperf": "pysample, without perf events",
    "pysample-nonblocking": "pysample --no-native --nonblocking",
    "py-spy-native": "py-spy --native",
    "py-spy": "py-spy",
    "austin": "Austin 3.7",
    "austin4": "Austin 4",
    "tachyon": "Tachyon",
    "tachyon-blocking": "Tachyon --blocking",
}
HELD_RATE = 950

Results = dict[str, dict[str, dict[str, float]]]  # by shape, then by profiler


def measure(python: str, shapes: list[str], profilers: list[str], *options: str) -> Results:
    command = [sys.executable, str(OVERHEAD), "--json", "--runs=3", "--python", python, *options]
    output = subprocess.check_output([*command, *(f"--shape={s}" for s in shapes), *profilers])
    results: Results = {shape: {} for shape in shapes}
    for row in map(json.loads, output.splitlines()):
        results[row["shape"]][row["profiler"]] = row
    return results


def cell(row: dict[str, float] | None) -> str:
    if row is None:
        return "no result"
    return f"{row['cost_us']:,.0f}" + (f" ({row['rate']:.0f}/s)" if row["rate"] < HELD_RATE else "")


def print_table(title: str, results: Results, profilers: list[str]) -> None:
    print(f"| {title} | {' | '.join(results)} |\n|---|{'---|' * len(results)}")
    for name in profilers:
        print(f"| {TITLES[name]} | {' | '.join(cell(r.get(name)) for r in results.values())} |")
    print(flush=True)


def print_against_floor() -> None:
    print("| Rate | Profiler | Lost | Median pause | CPU time |\n|---|---|---|---|---|")
    profilers = ["floor", "pysample", "pysample-noperf"]
    for rate in 100, 1000:
        rows = measure("/usr/bin/python3", ["plain"], profilers, f"--rate={rate}", "--runs=7")
        for name, row in rows["plain"].items():
            cells = " | ".join(f"{row[key]:.0f}" for key in ("cost_us", "pause_us", "cpu_us"))
            print(f"| {rate:,} Hz | {TITLES[name]} | {cells} |", flush=True)


def chart(groups: dict[str, dict[str, dict[str, float]]]) -> str:
    longest = max(row["cost_us"] for rows in groups.values() for row in rows.values())
    parts, top = [], 10
    for title, rows in groups.items():
        parts.append(f'<text x="10" y="{top + 16}" font-weight="bold">{title}</text>')
        for name, row in rows.items():
            top += 24
            width = 400 * row["cost_us"] / longest
            colour = "#0072b2" if name.startswith("pysample") else "#999"
            parts += [
                f'<text x="260" y="{top + 16}" text-anchor="end">{TITLES[name]}</text>',
                f'<rect x="268" y="{top + 3}" width="{width:.0f}" height="18" fill="{colour}"/>',
                f'<text x="{274 + width:.0f}" y="{top + 16}">{row["cost_us"]:.0f} µs</text>',
            ]
        top += 34
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{top}" '
    head += 'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, *parts, "</svg>\n"])


def main() -> None:
    newest, chart_path = sys.argv[1:]
    peers = [name for name in TITLES if not name.startswith("tachyon")]
    debian = measure("/usr/bin/python3", ["plain", "deep", "threads", "numpy", "mpi"], peers)
    print_table("Python 3.11", debian, peers)
    print_against_floor()
    with_tachyon = ["pysample", "pysample-noperf", "tachyon", "tachyon-blocking"]
    latest = measure(newest, ["plain", "deep", "threads"], with_tachyon)
    print_table("Python 3.15", latest, with_tachyon)
    spare = measure("/usr/bin/python3", ["plain"], ["pysample"], "--spare-core", "--rate=10000")
    row = spare["plain"]["pysample"]
    print(f"With a spare core, at 10,000 Hz: {row['rate']:,.0f}/s, {row['cost_us']:.0f} µs each")
    groups = {
        "Lost per sample, plain, Python 3.11": debian["plain"],
        "Python 3.15": latest["plain"],
    }
    Path(chart_path).write_text(chart(groups), encoding="utf-8")


if __name__ == "__main__":
    main()
