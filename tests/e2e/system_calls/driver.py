"""Makes system calls, and counts those that return early. Run alone, it counts none.

For each kind and route it prints one line of JSON. Its "caller" is the name of the Python function,
or of the native thread, that makes the call. The module that is built from extension.c must be on
PYTHONPATH; support/system_calls.py sees to that.
"""

import argparse
import array
import collections
import ctypes
import errno
import hashlib
import json
import math
import os
import sys
import threading
import time

import extension
from kinds import KINDS, Unavailable
from scene import Scene

ROUTES = {
    "python": "Python's own built-in",
    "extension": "a C extension that releases the GIL",
    "extension-gil": "a C extension that holds the GIL",
    "ctypes": "ctypes, straight into the C library",
    "native-thread": "a thread without Python frames",
}
CALLS_PER_NATIVE_THREAD = 1 << 20


def caller(plan, route, compute_seconds):
    """A function that makes the call once, and gives its result or the negated errno."""
    packed, function, words = plan.call.packed, plan.call.function, plan.call.words

    def through_builtin():
        try:
            return plan.builtin()
        except OSError as error:
            return -error.errno

    def through_ctypes():
        result = function(*words)
        return -ctypes.get_errno() if result < 0 else result

    return {
        "python": through_builtin,
        "extension": lambda: extension.call_without_gil(packed, compute_seconds),
        "extension-gil": lambda: extension.call_with_gil(packed, compute_seconds),
        "ctypes": through_ctypes,
    }[route]


def in_new_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def run_bytecode(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(100):
            pass


def start_neighbours():
    """Starts threads that come and go on the cores, in user mode and in the kernel, for ever."""

    def alternate(work, pause):
        while True:
            work()
            time.sleep(pause)

    data = bytes(1 << 20)
    for work, pause in (lambda: hashlib.md5(data), 0.011), (lambda: os.urandom(1 << 18), 0.017):
        threading.Thread(target=alternate, args=[work, pause], daemon=True).start()


def repeat_in_python(plan, route, name, options):
    """Gives how often each result came."""
    make_call = caller(plan, route, options.compute_ms / 1e3)
    # A name of its own tells this kind's samples from those of the others in the profile.
    make_call.__code__ = make_call.__code__.replace(co_name=name, co_qualname=name)
    results, end = collections.Counter(), time.monotonic() + options.seconds
    for _ in range(options.calls):
        if options.bytecode_ms:
            run_bytecode(options.bytecode_ms / 1e3)
        for preparation in plan.before:
            preparation.make()
        results[in_new_thread(make_call) if options.new_threads else make_call()] += 1
        if time.monotonic() > end:
            break
    return results


def repeat_natively(plan, name, options):
    """Gives how often each result came."""
    preparations = b"".join(call.packed for call in plan.before)
    work = name, preparations, plan.call.packed, options.compute_ms / 1e3
    room = memoryview(array.array("i", [0]) * min(options.calls, CALLS_PER_NATIVE_THREAD))
    results, end = collections.Counter(), time.monotonic() + options.seconds
    while (calls_left := options.calls - results.total()) > 0:
        calls = extension.repeat_in_native_thread(*work, end - time.monotonic(), room[:calls_left])
        results.update(room[:calls])
        if time.monotonic() > end:
            break
    return results


def classify(results, expected):
    counts = {"calls": results.total(), "short": 0, "interrupted": 0, "other": {}}
    for result, count in results.items():
        if result == -errno.EINTR:
            counts["interrupted"] += count
        elif 0 <= result < expected:
            counts["short"] += count
        elif result != expected:
            counts["other"][errno.errorcode.get(-result, str(result))] = count
    return counts


def route_exists(plan, route, options):
    if route == "native-thread":
        return not options.new_threads and not options.bytecode_ms
    if options.compute_ms:
        return route.startswith("extension")
    return route != "python" or plan.builtin is not None


def run_case(kind, route, options):
    """Gives the line to print, or None if this kind of call cannot be made by this route."""
    case = {"kind": kind, "route": route}
    with Scene(options.size or KINDS[kind].size) as scene:
        try:
            plan = KINDS[kind].set_up(scene)
        except Unavailable as error:
            return {**case, "unavailable": str(error)}
        if not route_exists(plan, route, options):
            return None
        start = time.monotonic()
        if route == "native-thread":
            name = f"native-{list(KINDS).index(kind)}"  # A thread's name has at most 15 bytes.
            results = repeat_natively(plan, name, options)
        else:
            name = f"{kind}_by_{route}".replace("-", "_")
            results = repeat_in_python(plan, route, name, options)
        seconds = time.monotonic() - start
    counts = classify(results, plan.expected)
    return {**case, **counts, "seconds": seconds, "caller": name}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kinds", nargs="*", metavar="KIND", help="a kind or a family of them (default: all)")
    add("--list", action="store_true", help="print each kind's family, as JSON")
    add("--route", action="append", choices=ROUTES, help=f"repeatable: {ROUTES}")
    add("--calls", type=int, default=sys.maxsize, help="end each kind after this many calls")
    add("--seconds", type=float, default=math.inf, help="end each kind after this long")
    add("--size", type=int, help="bytes in a call, 4096 or more (default: each kind's own)")
    add("--new-threads", action="store_true", help="start a Python thread for each call")
    add("--compute-ms", type=float, default=0, help="compute first, within the same C call")
    add("--bytecode-ms", type=float, default=0, help="run bytecode between the calls")
    add("--neighbours", action="store_true", help="keep other threads at work now and then")
    add("--core", type=int, help="run on this core only")
    options = parser.parse_args()
    if not options.list and options.calls == sys.maxsize and options.seconds == math.inf:
        parser.error("give --calls or --seconds")
    if unknown := set(options.kinds) - {*KINDS, *(kind.family for kind in KINDS.values())}:
        parser.error(f"unknown kinds: {', '.join(sorted(unknown))}")
    return options


def main():
    options = parse_options()
    chosen = {
        name: kind.family
        for name, kind in KINDS.items()
        if not options.kinds or name in options.kinds or kind.family in options.kinds
    }
    if options.list:
        print(json.dumps(chosen))
        return
    if options.core is not None:
        os.sched_setaffinity(0, [options.core])
    if options.neighbours:
        start_neighbours()
    # Some time after an io_uring is closed, the kernel itself interrupts a call of its thread.
    for kind in sorted(chosen, key=lambda name: name == "io_uring_enter"):
        for route in options.route or ROUTES:
            if line := run_case(kind, route, options):
                print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
