# truth: {"needs": "multiprocessing", "kind": "slow-input", "function": "call_variants"}
# The first of three processes joined by pipes is the slowest.
import multiprocessing
import os
import time

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
READS = 64


def call_variants():
    end = time.perf_counter() + 0.055 * SHARE
    while time.perf_counter() < end:  # cause
        sum(range(1000))  # cause


def annotate():
    time.sleep(0.032)


def tabulate():
    time.sleep(0.012)


def caller(sink):
    for read in range(READS):
        call_variants()
        sink.send(read)


def annotator(source, sink):
    for _ in range(READS):
        read = source.recv()
        annotate()
        sink.send(read)


context = multiprocessing.get_context("fork")
(called, to_annotator), (annotated, to_parent) = context.Pipe(False), context.Pipe(False)
context.Process(target=caller, args=[to_annotator]).start()
context.Process(target=annotator, args=[called, to_parent]).start()
for _ in range(READS):
    annotated.recv()
    tabulate()
