"""No system call returns early because of a sample, and yet the samples are taken.

PYSAMPLE_CALLS=20000 makes a soak test of it; then also give pytest --timeout 0.
bench/system_calls.py has the combinations that are left out here.
"""

import os
import warnings

import pytest

from support.collapsed import read_collapsed
from support.interpreters import CPYTHONS
from support.perf import WITH_AND_WITHOUT_PERF, needs_perf
from support.processes import TIME_LIMIT
from support.profiles import wait_for_samples
from support.system_calls import ROUTES, SHAPES, Driver, Setting, read_outcomes
from support.tools import system_tool
from support.without_perf import without_perf

SOAK_CALLS = os.environ.get("PYSAMPLE_CALLS")
SOAK_SECONDS = 10  # for each kind, since a call with a timeout can take milliseconds
FAMILIES = ["devices", "writes", "receives", "terminals", "copies", "timeouts", "waits", "files"]
# The kernel hides a stop from these, so one setting is enough to see that pysample does too.
UNMOVED_FAMILIES = ["restarted", "memory"]
# A kind of call for each way in which the kernel reacts to a pending signal.
TYPICAL_KINDS = [
    "getrandom",
    "zero_read",
    "pipe_writev",
    "unix_sendmsg",
    "unix_recv_waitall",
    "terminal_write",
    "copy_file_range",
    "recv_timeout",
    "epoll_wait",
    "getdents64",
]
# Each pair of a rate, a placement and a choice of perf is in one of these.
SETTINGS = [
    Setting(100, "pinned", perf=True),
    Setting(100, "free", perf=False),
    Setting(1000, "pinned", perf=False),
    Setting(1000, "free", perf=True),
]


def in_settings(*rates):
    chosen = [setting for setting in SETTINGS if setting.rate in rates]
    cases = [pytest.param(setting, marks=[needs_perf] * setting.perf) for setting in chosen]
    return pytest.mark.parametrize("setting", cases, ids=str)


@pytest.fixture(scope="module")
def driver(python, tmp_path_factory):
    return Driver(python(), tmp_path_factory.mktemp("extension"))


def assert_unaffected(outcomes):
    assert any(outcome.calls for outcome in outcomes)
    affected = [str(outcome) for outcome in outcomes if outcome.affected]
    assert not affected, "calls returned early:\n" + "\n".join(affected)


@pytest.fixture
def assert_sampled_unharmed(driver, run, binary, tmp_path):
    """Makes each kind of call by each route under pysample, until each has samples in it."""

    def record_calls(setting, kinds, route, shape, seconds):
        limits = ["--seconds", seconds]
        if SOAK_CALLS:
            limits = ["--calls", SOAK_CALLS, "--seconds", SOAK_SECONDS]
        profile = tmp_path / "stacks.txt"
        command = [*driver.recorded(binary, setting, profile), *kinds, "--route", route]
        timeout = TIME_LIMIT + (len(driver.families(kinds)) * SOAK_SECONDS if SOAK_CALLS else 0)
        result = run([*command, *SHAPES[shape], *limits], env=driver.environment, timeout=timeout)
        return read_outcomes(result.stdout, profile)

    def check(setting, kinds, route, shape="plain"):
        # On a loaded machine a short run may get no sample, so those kinds get another, longer one.
        for seconds in 0.04, 0.2, 1, 5:
            outcomes = record_calls(setting, kinds, route, shape, seconds)
            assert_unaffected(outcomes)
            kinds = [outcome.kind for outcome in outcomes if outcome.calls and not outcome.samples]
            if not kinds:
                return
        pytest.fail(f"no sample was taken in {kinds}")

    return check


def test_alone_no_call_returns_early(driver, run):
    result = run([*driver.command, "--calls", 5], env=driver.environment)
    outcomes = read_outcomes(result.stdout)
    assert_unaffected(outcomes)
    assert {outcome.route for outcome in outcomes} == set(ROUTES)
    assert set(driver.families().values()) == {*FAMILIES, *UNMOVED_FAMILIES}
    for kind, reason in {(o.kind, o.unavailable) for o in outcomes if o.unavailable}:
        warnings.warn(f"{kind} cannot be tested on this machine: {reason}", stacklevel=1)


def test_the_wrapper_forbids_perf_events(run, python):
    code = "import runpy, sys; print(runpy.run_path(sys.argv[1])['perf_is_allowed']())"
    assert run([*without_perf(), python(), "-c", code, without_perf()[-1]]).stdout == "False\n"


@in_settings(100, 1000)
@pytest.mark.parametrize("route", ["python", "extension"])
def test_no_call_returns_early(assert_sampled_unharmed, route, setting):
    assert_sampled_unharmed(setting, FAMILIES, route)


@pytest.mark.parametrize("route", ["python", "extension"])
def test_calls_that_ignore_a_stop_still_do(assert_sampled_unharmed, route):
    assert_sampled_unharmed(Setting(1000, "free", perf=False), UNMOVED_FAMILIES, route)


@in_settings(1000)
@pytest.mark.parametrize("route", ["extension-gil", "ctypes", "native-thread"])
def test_no_call_by_another_route_returns_early(assert_sampled_unharmed, route, setting):
    assert_sampled_unharmed(setting, TYPICAL_KINDS, route)


@in_settings(1000)
@pytest.mark.parametrize("route", ["python", "extension"])
@pytest.mark.parametrize("shape", ["large", "new-threads", "bytecode", "threads"])
def test_no_call_in_another_shape_returns_early(assert_sampled_unharmed, shape, route, setting):
    assert_sampled_unharmed(setting, TYPICAL_KINDS, route, shape)


@in_settings(1000)
@pytest.mark.parametrize("route", ["extension", "native-thread"])
def test_no_call_amid_computing_returns_early(assert_sampled_unharmed, route, setting):
    assert_sampled_unharmed(setting, TYPICAL_KINDS, route, "mixed")


# Neither a library's name nor a long time spent computing says that it makes no system call.
DISGUISED_LIBRARY = """
#include <sys/random.h>
#include <time.h>
static char room[1 << 18];
int is_cut_short(long nanoseconds) {
  struct timespec start, now;
  clock_gettime(CLOCK_MONOTONIC, &start);
  do clock_gettime(CLOCK_MONOTONIC, &now);
  while ((now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec < nanoseconds);
  return getrandom(room, sizeof room, 0) != sizeof room;
}
"""

DISGUISED_CALLS = """
    import ctypes, numba, time
    function = ctypes.CDLL("./libmpi_blas.so").is_cut_short
    function.argtypes, function.restype = [ctypes.c_long], ctypes.c_int
    compiled = numba.njit(lambda nanoseconds: function(nanoseconds))
    compiled(0)

    def count(call, nanoseconds):
        short, end = 0, time.monotonic() + 0.4
        while time.monotonic() < end:
            short += call(nanoseconds)
        return short

    print([count(call, computing) for call in (function, compiled) for computing in (0, 2_000_000)])
"""


@WITH_AND_WITHOUT_PERF
def test_no_call_in_a_library_that_seems_to_compute_returns_early(
    run, binary, mpi, script, tmp_path, wrapper
):
    source = script(DISGUISED_LIBRARY, "library.c")
    run([system_tool("cc"), "-O1", "-shared", "-fPIC", source, "-o", "libmpi_blas.so"])
    record = [*wrapper, binary, "record", "-r", 250, "-o", "out.txt"]
    result = run([*record, mpi("mpich").python, script(DISGUISED_CALLS)])
    assert result.stdout == "[0, 0, 0, 0]\n"
    assert read_collapsed(tmp_path / "out.txt").having("count", "is_cut_short", "getrandom")


COPY = """
    import os, random, zlib

    def copy(source, sink, size):
        os.copy_file_range(source.fileno(), sink.fileno(), size)

    data = random.randbytes(1 << 20) * 32
    with open("source", "wb") as file:
        file.write(data)
    for _ in range(6):
        with open("source", "rb") as source, open("sink", "w+b") as sink:
            copy(source, sink, len(data))
            sink.seek(0)
            print(zlib.crc32(sink.read()) == zlib.crc32(data))
        os.remove("sink")
    os.remove("source")
"""


@WITH_AND_WITHOUT_PERF
@pytest.mark.sanitized
def test_a_large_copy_has_the_right_checksum(run, binary, python, script, tmp_path, wrapper):
    result = run([*wrapper, binary, "record", "-r", 1000, "-o", "out.txt", python(), script(COPY)])
    assert result.stdout.split() == ["True"] * 6
    copying = read_collapsed(tmp_path / "out.txt").having("copy")
    assert copying.having("{built-in method posix.copy_file_range}")


# Each call keeps its thread running in the kernel. A blocked thread would be easier to read.
LONG_CALLS = """
    import os, socket, subprocess, threading
    data = bytes(1 << 20)
    device = os.open("/dev/urandom", os.O_WRONLY)
    near, far = socket.socketpair()
    subprocess.Popen("cat", stdin=far, stdout=subprocess.DEVNULL)

    def draw():
        return len(getrandom(len(data)))

    def write():
        return os.write(device, data)

    def send():
        return near.sendmsg([data])

    def main():
        counts = set()
        while listener.is_alive():
            counts.update([draw(), write(), send(), send(), send()])
        print(counts == {len(data)})

    # An interpreter that was built for an old C library has only urandom, which tries again.
    getrandom = getattr(os, "getrandom", os.urandom)
    listener = threading.Thread(target=input)
    listener.start()
    print(getrandom.__name__, flush=True)
    main()
"""


@pytest.mark.parametrize("name", ["debian", *CPYTHONS])
def test_a_long_call_shows_its_python_stack_and_built_in(
    start, binary, pysample, python, script, tmp_path, name
):
    record = [*without_perf(), binary, "record", "-r", 500, "-o", "out.prof"]
    job = start([*record, python(name), script(LONG_CALLS)])
    built_ins = {
        "draw": f"{{built-in method posix.{job.read_line()}}}",
        "write": "{built-in method posix.write}",
        "send": "{method 'sendmsg' of '_socket.socket' objects}",
    }
    paths = [("<module>", "main", *pair) for pair in built_ins.items()]
    stacks = wait_for_samples(pysample, tmp_path / "out.prof", paths, "--cpu")
    assert job.finish("\n").stdout == "True\n", "a call returned early"
    for (function, built_in), line in zip(built_ins.items(), [8, 11, 14], strict=True):
        assert {stack.python_frames[-1].line for stack in stacks.having(function, built_in)} == {
            line
        }
