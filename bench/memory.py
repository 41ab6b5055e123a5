"""What `record --memory`, memray and Scalene cost a few loops, and how far the first two agree.

usage: memory.py PYTHON_WITH_THE_PEERS
"""

import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
KNOWN_BYTES = Path(__file__).resolve().parents[1] / "tests/e2e/memory_programs/known_bytes.py"
LOOPS = ["numpy_loop.py 1000000", "numpy_loop.py 10000", "small_objects.py"]
SWITCHED = Path(__file__).resolve().with_name("memory_switched.py")
SWITCHED_RUNS = 3
ROUNDS = 9
OURS = {
    "alone": "{python}",
    "pysample --memory": "pysample record -q --memory -o out.prof -- {python}",
}
PEERS = {
    "memray": "{python} -m memray run -q -f -o out.bin",
    "memray, with Python's allocator": "{python} -m memray run -q -f -o out.bin"
    " --aggregate --trace-python-allocators",
    "Scalene": "{python} -m scalene run -o out.json",
}
MEMRAY_PEAKS = """
import collections, json, sys, memray
peaks = collections.Counter()
for record in memray.FileReader("out.bin").get_high_watermark_allocation_records():
    lines = [line for _, file, line in record.stack_trace() if file == sys.argv[1]]
    peaks[lines[0] if lines else 0] += record.size
print(json.dumps(peaks))
"""


def output_of(words: list[str], folder: str) -> str:
    return subprocess.check_output(words, cwd=folder, text=True, timeout=600)


def run(command: str, python: str, program: list[str], folder: str) -> str:
    return output_of([*command.format(python=python).split(), *program], folder)


def print_costs(python: str, loop: str, folder: str) -> None:
    """A round runs the tools in a random order, and compares each with that round's plain run."""
    script, *arguments = loop.split()
    program = [str(PROGRAMS.resolve() / script), *arguments]
    ratios: dict[str, list[float]] = {name: [] for name in OURS | PEERS}
    for _ in range(ROUNDS):
        tools = list((OURS | PEERS).items())
        random.shuffle(tools)
        seconds = {}
        for name, command in tools:
            try:
                printed = run(command, python, program, folder)
            except subprocess.CalledProcessError:
                # Scalene now and then crashes the program. The count of runs shows how often.
                if name not in PEERS:
                    raise
            else:
                seconds[name] = float(re.findall(r"seconds (\S+)", printed)[0])
        for name, value in seconds.items():
            ratios[name].append(value / seconds["alone"] - 1)
    switched = [
        float(run(OURS["pysample --memory"], python, [str(SWITCHED), *program], folder))
        for _ in range(SWITCHED_RUNS)
    ]
    print(f"{loop}: the layer adds {', '.join(f'{share:+.1%}' for share in sorted(switched))}")
    for name, added in list(ratios.items())[1:]:
        low, middle, high = statistics.quantiles(added, method="inclusive")
        spread = f"quartiles {low:+.1%} and {high:+.1%}, {len(added)} runs"
        print(f"  {name}: {middle:+.1%} ({spread})", flush=True)


def print_agreement(python: str, folder: str) -> None:
    run(OURS["pysample --memory"], python, [str(KNOWN_BYTES)], folder)
    rows = json.loads(output_of(["pysample", "report", "--json", "out.prof"], folder))
    ours = {row["line"]: row for row in rows["allocations"] if row["file"] == str(KNOWN_BYTES)}
    run(PEERS["memray, with Python's allocator"], python, [str(KNOWN_BYTES)], folder)
    theirs = json.loads(output_of([python, "-c", MEMRAY_PEAKS, str(KNOWN_BYTES)], folder))
    print("Bytes at the peak, against memray's")
    for line, peak in theirs.items():
        if peak > 0.05 * sum(theirs.values()):
            print(f"  line {line}: {ours[int(line)]['peak_bytes'] / peak:.3f} of {peak}")


def main(python: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_agreement(python, folder)
        for loop in LOOPS:
            print_costs(python, loop, folder)


if __name__ == "__main__":
    main(sys.argv[1])
