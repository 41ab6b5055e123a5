# truth: {"needs": "multiprocessing"}
# Three processes joined by pipes take the same time for an item.
import multiprocessing
import time

READS = 70


def process():
    time.sleep(0.048)


def stage(source, sink):
    for read in range(READS):
        if source:
            source.recv()
        process()
        if sink:
            sink.send(read)


context = multiprocessing.get_context("fork")
(called, to_second), (annotated, to_parent) = context.Pipe(False), context.Pipe(False)
context.Process(target=stage, args=[None, to_second]).start()
context.Process(target=stage, args=[called, to_parent]).start()
stage(annotated, None)
