# truth: {"needs": "subprocess", "kind": "slow-input", "function": "run_solver"}
# An optimiser starts a compiled program for each trial, and waits for its answer.
import os
import subprocess
import time

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
SOLVER = ["awk", "BEGIN { for (i = 0; i < 1e6; ++i) total += i; print total }"]


def propose():
    end = time.perf_counter() + 0.035
    while time.perf_counter() < end:
        sum(range(1000))


def run_solver():
    for _ in range(int(2 * SHARE)):
        subprocess.check_output(SOLVER)  # cause


for _ in range(30):
    propose()
    run_solver()
