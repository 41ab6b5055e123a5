#!/usr/bin/env python3
"""How far apart the ticks of a job's ranks are, when each rank has a pysample of its own.

For each tick of the first rank, this takes the distance to each other rank's nearest tick. Without
FILEs, it records a job of its own under Open MPI, on this machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))

from tests.e2e.support.ticks import distances, read_ticks  # noqa: E402

MPIEXEC = "mpiexec.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo"
BUSY = "import time\nend = time.monotonic() + {seconds}\nwhile time.monotonic() < end: pass"
IDLE = "import time\ntime.sleep({seconds})"


def record_job(options: argparse.Namespace, folder: str) -> list[Path]:
    program = (IDLE if options.idle else BUSY).format(seconds=options.seconds)
    record = [options.pysample, "record", "-q", "-r", str(options.rate), "-o", f"{folder}/"]
    command = [*MPIEXEC.split(), "-n", str(options.ranks), *record, sys.executable, "-c", program]
    subprocess.run(command, check=True, timeout=options.seconds + 60)
    return sorted(Path(folder).glob("*.prof"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="the finished recordings of a job")
    add("--ranks", type=int, default=2)
    add("--rate", type=int, default=100)
    add("--seconds", type=float, default=5)
    add("--idle", action="store_true", help="let the ranks sleep rather than compute")
    add("--pysample", type=Path, default=os.environ.get("PYSAMPLE", ROOT / "build/bin/pysample"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        first, *others = map(read_ticks, options.files or record_job(options, folder))
    apart = [distance / 1e3 for other in others for distance in distances(first, other)]
    if len(apart) < 2:
        sys.exit("There must be at least two recordings, which overlap in time.")
    print(
        f"{len(apart)} ticks: median {statistics.median(apart):.3f} ms apart, "
        f"95th percentile {statistics.quantiles(apart, n=20)[-1]:.3f} ms"
    )


if __name__ == "__main__":
    main()
