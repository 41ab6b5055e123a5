"""`record --memory`: the bytes of each line, and a program that notices nothing."""

import json
import linecache
import os
import re
import signal
from pathlib import Path

import pytest

from support.collapsed import read_collapsed
from support.interpreters import CPYTHONS
from support.mpi import MPI_STACKS
from support.processes import wait_until
from support.tools import ROOT, conda_tool, require, system_tool

PROGRAMS = Path(__file__).with_name("memory_programs")
KNOWN_BYTES = PROGRAMS / "known_bytes.py"
MB = 1_000_000
LEAK_BESIDE_TEMPORARIES = """
    import sys, time
    import numpy as np
    a, keep = np.ones(10_000_000), []
    start = time.monotonic()
    while len(keep) < 100:
        total = (a * 2 + 1).sum()  # mark: temporary
        while len(keep) < min(100, 40 * (time.monotonic() - start)):
            keep.append(np.ones(int(sys.argv[1])))  # mark: leak
        time.sleep(0.02)
"""


def mark_of(entry):
    text = linecache.getline(entry["file"] or "", entry["line"] or 0)
    return text.partition("# mark: ")[2].strip()


def by_mark(rows):
    return {mark_of(row): row for row in rows if mark_of(row)}


def memory_finding(result):
    [finding] = [finding for finding in result["findings"] if finding["kind"] == "memory"]
    return finding


@pytest.fixture
def profile(pysample, report):
    """profile(*command) gives the report of a run with --memory, and what the run printed."""

    def record_and_report(*command, **options):
        result = pysample("record", "-q", "--memory", "-o", "out.prof", "--", *command, **options)
        assert result.stderr == ""
        return report("out.prof"), result.stdout

    return record_and_report


def check_known_bytes(result, printed):
    lines = by_mark(result["allocations"])
    for mark, held in json.loads(printed).items():
        for key in "peak_bytes", "live_bytes", "allocated_bytes":
            assert lines[mark][key] == pytest.approx(held, rel=0.1), (mark, key)
    assert lines["temporary"]["peak_bytes"] == pytest.approx(20 * MB, rel=0.01)
    assert lines["temporary"]["live_bytes"] == 0
    assert lines["churn"]["peak_bytes"] < 2 * MB < 50 * MB < lines["churn"]["allocated_bytes"]
    assert lines["generator"]["function"] == "generated"


@pytest.mark.parametrize("name", CPYTHONS)
def test_each_line_has_its_bytes(profile, python, name):
    check_known_bytes(*profile(python(name), KNOWN_BYTES))


@pytest.mark.sanitized
def test_a_shared_libpython(profile, python):
    check_known_bytes(*profile(python("3.12", shared=True), KNOWN_BYTES))


@pytest.mark.parametrize("allocator", ["malloc", "mimalloc"])
def test_python_s_other_allocators_count_once(profile, python, allocator):
    result, printed = profile(python("3.13"), KNOWN_BYTES, env={"PYTHONMALLOC": allocator})
    check_known_bytes(result, printed)


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_a_preloaded_allocator(profile, python, library):
    path = f"/usr/lib/{os.uname().machine}-linux-gnu/{library}"
    preload = {"LD_PRELOAD": require(path, "scripts/install-packages test")}
    check_known_bytes(*profile(python(), KNOWN_BYTES, env=preload))


def test_mappings(profile, run, python, script):
    # A function that is looked up by name, as by ctypes, is the C library's and not the layer's.
    source = """
        #include <sys/mman.h>
        void* map(size_t size, int protection, int flags) {
            return mmap(0, size, protection, flags, -1, 0);
        }
        int unmap(void* start, size_t size) { return munmap(start, size); }
    """
    run([system_tool("cc"), "-shared", "-fPIC", script(source, "maps.c"), "-o", "maps.so"])
    result, _ = profile(
        python(),
        script("""
        import ctypes, mmap, time
        library = ctypes.CDLL("./maps.so")
        library.map.restype = ctypes.c_void_p
        size, private = ctypes.c_size_t, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        start = library.map(size(64 << 20), 3, private)  # mark: split
        library.unmap(size(start + (8 << 20)), size(16 << 20))
        library.map(size(1 << 30), 0, private)  # mark: reserved
        grown = mmap.mmap(-1, 4 << 20, flags=mmap.MAP_PRIVATE)  # mark: replaced
        grown.resize(32 << 20)  # mark: grown
        time.sleep(0.1)
    """),
    )
    lines = by_mark(result["allocations"]).items()
    held = {mark: row["live_bytes"] >> 20 for mark, row in lines if row["live_bytes"] >> 20}
    assert held == {"split": 48, "grown": 32}


def test_a_leak_is_told_from_temporaries(profile, pysample, python, script):
    result, _ = profile(python(), script(LEAK_BESIDE_TEMPORARIES), 400_000)
    lines = by_mark(result["allocations"])
    assert lines["leak"]["live_bytes"] == pytest.approx(320 * MB, rel=0.01)
    assert lines["temporary"]["live_bytes"] < MB
    finding = memory_finding(result)
    assert mark_of(finding) == "leak" and "leaks" in finding["message"]
    [memory] = result["memory"]
    assert memory["unexplained_bytes"] < 0.2 * memory["peak_rss_bytes"]
    assert re.search(r"30\d MiB +30\d MiB +<module>", pysample("report", "out.prof").stdout)


@pytest.mark.alone
def test_without_the_flag_a_leak_gets_no_line(pysample, report, python, script):
    program = script(LEAK_BESIDE_TEMPORARIES)
    pysample("record", "-o", "leak.prof", python(), program, 400_000)
    result = report("leak.prof")
    finding = memory_finding(result)
    assert finding["line"] is None and "--memory" in finding["remedy"]
    assert result["allocations"] == [] and result["memory"][0]["unexplained_bytes"] is None
    assert "grew by" not in pysample("report", "leak.prof").stdout
    pysample("record", "-o", "healthy.prof", python(), program, 1)
    assert "memory" not in [finding["kind"] for finding in report("healthy.prof")["findings"]]


def test_a_large_temporary(profile, python, script):
    result, _ = profile(
        python(),
        script("""
        for _ in range(4):
            size = len(bytearray(300_000_000))  # mark: temporary
    """),
    )
    finding = memory_finding(result)
    assert mark_of(finding) == "temporary" and "temporary" in finding["message"]


GROWING = """
    import os, time
    keep = []
    print(os.getpid(), flush=True)
    for _ in range(100):
        keep.append(bytearray(2_000_000))  # mark: growing
        time.sleep(0.015)
    print("full", flush=True)
    keep.append(bytearray(2_000_000))  # mark: later
    time.sleep(60)
"""


def test_a_program_that_is_killed_as_it_grows(start, binary, report, python, script):
    job = start([binary, "record", "--memory", "-o", "out.prof", python(), script(GROWING)])
    pid = int(job.read_line())
    assert job.read_line() == "full"
    os.kill(pid, signal.SIGKILL)
    job.finish(check=False)
    result = report("out.prof")
    assert mark_of(memory_finding(result)) == "growing"
    assert by_mark(result["allocations"])["growing"]["live_bytes"] == pytest.approx(200 * MB, 0.01)


def test_pysample_killed_along_with_it(start, binary, report, python, script):
    job = start([binary, "record", "--memory", "-o", "out.prof", python(), script(GROWING)])
    pid = int(job.read_line())
    assert job.read_line() == "full"
    wait_until(lambda: "later" in by_mark(report("out.prof")["allocations"]), "the last reading")
    for victim in job.pid, pid:
        os.kill(victim, signal.SIGKILL)
    largest = report("out.prof")["allocations"][0]
    assert (mark_of(largest), round(largest["peak_bytes"] / MB)) == ("growing", 200)


FORKING = """
    import os, time
    shared = b"x" * (200_000_000 + os.getpid() % 2)  # mark: shared
    for _ in range(2):
        ready, go = os.pipe(), os.pipe()
        for _ in range(3):
            if os.fork() == 0:
                own = b"y" * (20_000_000 + os.getpid() % 2)  # mark: own
                os.write(ready[1], b".")
                os.read(go[0], 1)
                del shared
                os._exit(0)
        for _ in range(3):
            os.read(ready[0], 1)
        time.sleep(1)
        os.write(go[1], b"...")
        for _ in range(3):
            os.wait()
        time.sleep(0.3)
"""


def test_forked_workers_share_their_parent_s_memory(profile, python, script):
    result, _ = profile(python(), script(FORKING))
    lines = by_mark(result["allocations"])
    assert round(lines["shared"]["peak_bytes"] / MB) == round(lines["shared"]["live_bytes"] / MB)
    assert round(lines["shared"]["peak_bytes"] / MB) == 200
    assert [round(lines["own"][key] / MB) for key in ("peak_bytes", "allocated_bytes")] == [60, 120]
    assert 250 * MB < result["memory"][0]["peak_rss_bytes"] < 300 * MB


def test_many_workers_under_a_limit_on_address_space(run, binary, report, python, script):
    program = script("""
        import os, time
        for _ in range(64):
            if os.fork() == 0:
                block = bytearray(1 << 20)  # mark: block
                time.sleep(2)
                os._exit(0)
        for _ in range(64):
            os.wait()
    """)
    limited = [system_tool("prlimit"), "--as=1000000000", binary]
    run([*limited, "record", "--memory", "-o", "out.prof", python(), program])
    result = report("out.prof")
    assert by_mark(result["allocations"])["block"]["peak_bytes"] >> 20 == 64
    assert result["memory"][0]["allocations_complete"] is True


def test_children_that_end_between_two_samples(profile, python, script):
    program = script("""
        import os, time
        time.sleep(0.1)
        for _ in range(200):
            if os.fork() == 0:
                block = bytes(10 << 20)  # mark: block
                os._exit(0)
            os.wait()
    """)
    result, _ = profile(python(), program)
    line = by_mark(result["allocations"])["block"]
    assert line["allocated_bytes"] >> 20 == 2000 and 10 <= line["peak_bytes"] >> 20 <= 20
    assert result["memory"][0]["allocations_complete"] is True


def test_a_worker_that_cannot_get_a_table_is_said(profile, pysample, python, script):
    program = script("""
        import os, resource, time
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        if os.fork() == 0:
            block = bytearray(10 << 20)
            time.sleep(0.3)
            os._exit(0)
        os.wait()
    """)
    assert profile(python(), program)[0]["memory"][0]["allocations_complete"] is False
    assert "The counts are too low" in pysample("report", "out.prof").stdout


def test_files_whose_long_paths_end_alike(profile, python, script):
    program = script("""
        import gc, time
        keep = []
        for run in range(8):
            names = {}
            path = f"run_{run}/" + "folder/" * 30 + "model.py"
            exec(compile("data = bytearray(10 << 20)", path, "exec"), names)
            keep.append(names.pop("data"))
            del path
            gc.collect()
        time.sleep(0.1)
    """)
    rows = profile(python(), program)[0]["allocations"]
    held = {row["file"][:5]: row["peak_bytes"] >> 20 for row in rows if "model" in str(row["file"])}
    assert held == {f"run_{run}": 10 for run in range(8)}


@pytest.mark.parametrize("name", ["3.9", "debian", "3.12", "3.13", "3.14"])
def test_a_subinterpreter_has_the_frames_of_both(profile, pysample, python, script, tmp_path, name):
    program = script("""
        import time
        try:
            import _interpreters as interpreters
        except ImportError:
            import _xxsubinterpreters as interpreters
        SOURCE = "def inner(): return [bytes(size) for size in 500 * [100_000] + 50_000 * [367]]"
        def outer():
            interpreters.run_string(interpreter, SOURCE + "\\nkept = inner()")
        interpreter = interpreters.create()
        outer()
        time.sleep(0.2)
        interpreters.destroy(interpreter)
    """)
    profile(python(name), program)
    pysample("convert", "out.prof", "--memory", "-o", "out.txt")
    stacks = read_collapsed(tmp_path / "out.txt")
    # The blocks have 70 MB, and the two lists that hold them and their sizes 0.9 MB.
    assert stacks.having("outer", "inner").samples == pytest.approx(70.9 * MB, rel=0.05)


DATA_FRAMES = {
    "pyarrow": (
        "import pyarrow as pa, pyarrow.compute as pc; seed = pa.array(numbers)",
        "pc.multiply(seed, 2.0)",
    ),
    "polars": (
        "import polars as pl; seed = pl.DataFrame({'x': numbers})",
        "seed.select(pl.col('x') * 2)",
    ),
}


@pytest.mark.parametrize("library", DATA_FRAMES)
def test_libraries_with_allocators_of_their_own(profile, pysample, script, library):
    setup, expression = DATA_FRAMES[library]
    program = script(f"""
        import time, numpy as np
        numbers, kept = np.arange(1_000_000, dtype="f8"), []
        later = np.zeros(12_500_000)  # mark: zeros
        {setup}
        for step in range(50):
            for _ in range(5):
                frame = {expression}  # mark: frame
            kept.append(frame)
            later[step * 250_000 : (step + 1) * 250_000] = 1  # mark: fills
            # A leak must show in each fifth of the run, and readings can be 0.8 s apart.
            time.sleep(0.2)
    """)
    result, _ = profile(conda_tool("frames", "python"), program)
    lines = by_mark(result["allocations"])
    assert lines["frame"]["estimated"] and not lines["zeros"]["estimated"]
    assert lines["frame"]["peak_bytes"] == pytest.approx(400 * MB, rel=0.2)
    assert lines.get("fills", {"peak_bytes": 0})["peak_bytes"] < MB
    finding = memory_finding(result)
    assert mark_of(finding) == "frame" and "estimated" in finding["message"]
    assert re.search(r"~\d+ MiB +~", pysample("report", "out.prof").stdout)


def test_workers_that_take_turns_are_not_added_up(profile, python, script):
    program = script("""
        import multiprocessing, time
        context = multiprocessing.get_context("fork")
        lock = context.Lock()

        def alone():
            block = b"a" * 50_000_000  # mark: alone
            time.sleep(0.2)

        def in_turn():
            with lock:
                block = b"b" * 50_000_000  # mark: in turn
                time.sleep(0.2)
                del block
                time.sleep(0.3)

        def run(work, count):
            workers = [context.Process(target=work) for _ in range(count)]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()

        run(alone, 1)
        run(alone, 1)
        run(in_turn, 3)
    """)
    lines = by_mark(profile(python("3.12"), program)[0]["allocations"])
    assert lines["alone"]["peak_bytes"] == pytest.approx(50 * MB, rel=0.01)
    assert lines["in turn"]["peak_bytes"] == pytest.approx(50 * MB, rel=0.01)
    assert lines["in turn"]["allocated_bytes"] == pytest.approx(150 * MB, rel=0.01)


def test_a_block_that_cannot_be_resized_is_still_held(profile, python, script):
    program = script("""
        import time
        block = bytearray(50_000_000)  # mark: block
        try:
            block *= 1 << 30
        except MemoryError:
            time.sleep(0.2)
    """)
    line = by_mark(profile(python("3.12"), program)[0]["allocations"])["block"]
    assert line["live_bytes"] == line["allocated_bytes"] == pytest.approx(50 * MB, rel=0.01)


def test_the_resident_peak_includes_growth_just_before_a_kill(pysample, report, python, script):
    program = script("""
        import os, time
        time.sleep(1)
        block = b"a" * 300_000_000
        os.kill(os.getpid(), 9)
    """)
    pysample(
        "record", "-q", "--memory", "-o", "out.prof", "--", python("3.12"), program, check=False
    )
    assert report("out.prof")["memory"][0]["peak_rss_bytes"] > 300 * MB


def test_exec_and_children_that_are_not_python(profile, python, script):
    program = script("""
        import os, subprocess, sys, time
        data = bytearray(30_000_000)  # mark: data
        time.sleep(0.5)
        if len(sys.argv) == 1:
            os.execv(sys.executable, [sys.executable, __file__, "again"])
        print(subprocess.check_output("seq 3 | sort -r", shell=True, text=True).split())
    """)
    result, printed = profile(python(), program)
    line = by_mark(result["allocations"])["data"]
    assert [round(line[key] / MB) for key in ("peak_bytes", "allocated_bytes")] == [30, 60]
    assert printed == "['3', '2', '1']\n"


@pytest.mark.parametrize("name", ["3.8", "debian", "3.14t"])
def test_threads_that_allocate_through_forks_and_past_the_end(profile, python, script, name):
    result, printed = profile(
        python(name),
        "-W",
        "ignore",
        script("""
        import ctypes, os, threading, time
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        def churn():
            while True:
                libc.free(ctypes.c_void_p(libc.malloc(300_000)))  # mark: churn
        for _ in range(4):
            threading.Thread(target=churn, daemon=True).start()
        statuses = set()
        for _ in range(30):
            if os.fork() == 0:
                os._exit(len(bytearray(1 << 20)) >> 20)
            statuses.add(os.wait()[1] >> 8)
        time.sleep(0.2)
        print(statuses)
    """),
    )
    assert printed == "{1}\n"
    churn = by_mark(result["allocations"])["churn"]
    assert churn["live_bytes"] < 3 * MB < churn["allocated_bytes"]


@pytest.mark.parametrize("name", ["3.10", "debian", "3.12", "3.15"])
def test_a_signal_handler_that_allocates(profile, run, python, script, name):
    run([system_tool("cc"), "-shared", "-fPIC", PROGRAMS / "handlers.c", "-o", "handlers.so"])
    result, _ = profile(
        python(name),
        script("""
        import ctypes
        library = ctypes.CDLL("./handlers.so")
        def inner(number):
            return bytearray(40_000) if number == 0 else str(number)  # mark: inner
        def numbers():
            yield from map(inner, range(20))
        library.start()
        while library.count() < 20_000:
            sorted(numbers(), key=lambda text: len(text))
        library.stop()
    """),
    )
    assert sum(row["allocated_bytes"] for row in result["allocations"]) > 10_000 << 16
    assert by_mark(result["allocations"])["inner"]["live_bytes"] < 2 * MB


def test_more_and_deeper_stacks_than_the_table_holds(profile, pysample, python, script, tmp_path):
    result, _ = profile(
        python(),
        script("""
        import random, sys, time
        sys.setrecursionlimit(5000)
        def branch(depth):
            if depth == 0:
                return bytearray(1_000_000)  # mark: leaf
            if random.random() < 0.5:
                return branch(depth - 1)
            return branch(depth - 1)
        for _ in range(8000):
            branch(50)
        time.sleep(0.1)
        kept = [branch(2000) for _ in range(10)]
    """),
    )
    leaf = by_mark(result["allocations"])["leaf"]
    assert leaf["allocated_bytes"] == pytest.approx(8010 * MB, rel=0.01)
    pysample("convert", "out.prof", "--bytes", "allocated", "-o", "out.txt")
    assert "[too many different stacks];branch" in (tmp_path / "out.txt").read_text()


@pytest.mark.parametrize("name", MPI_STACKS)
def test_each_rank_has_its_own_beside_the_mpi_layer(run, binary, report, mpi, script, name):
    program = script("""
        import numpy as np
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        data = np.ones(2_000_000 * (world.rank + 1))  # mark: data
        world.Allreduce(MPI.IN_PLACE, data[:1_000_000])
        assert data[0] == 2
    """)
    stack = mpi(name)
    record = [binary, "record", "--memory", "--mpi", "-o", "p/", "--"]
    run([*stack.mpiexec(2), *record, stack.python, program])
    result = report("p")
    rows = [row for row in result["allocations"] if mark_of(row) == "data"]
    assert [(row["rank"], round(row["peak_bytes"] / MB)) for row in rows] == [(0, 16), (1, 32)]
    assert {row["call"]: row["calls"] for row in result["mpi_calls"]}["MPI_Allreduce"] == 2


@pytest.fixture
def two_runs(pysample, python, script):
    program = script("""
        import sys, time
        def load(size):
            return bytearray(size)
        def work():
            return len(bytearray(10 << 20))
        data = load(int(sys.argv[1]) << 20)
        for _ in range(3):
            work()
        time.sleep(0.2)
    """)
    for name, mebibytes in ("old", 30), ("new", 80):
        pysample("record", "--memory", "-o", f"{name}.prof", python(), program, mebibytes)


@pytest.mark.sanitized
@pytest.mark.usefixtures("two_runs")
def test_the_outputs_by_bytes(pysample, run, tmp_path):
    for kind, of_work in ("peak", 10), ("live", 0), ("allocated", 30):
        pysample("convert", "old.prof", "--bytes", kind, "-o", "out.txt")
        stacks = read_collapsed(tmp_path / "out.txt")
        assert [stacks.having(name).samples >> 20 for name in ("load", "work")] == [30, of_work]

    pysample("convert", "old.prof", "-o", "out.pb.gz")
    pprof = [require("/usr/lib/go-1.19/bin/go", "scripts/install-packages test"), "tool", "pprof"]
    assert "Type: wall" in run([*pprof, "-top", "out.pb.gz"]).stdout
    for index, name in ("inuse_space", "load"), ("alloc_space", "work"):
        top = run([*pprof, "-top", "-unit=MB", f"-sample_index={index}", "out.pb.gz"]).stdout
        assert re.search(rf"(?m)^ *30[.\d]*MB .* {name}$", top), top

    comparison = json.loads(pysample("diff", "--json", "old.prof", "new.prof").stdout)
    first, *others = comparison["allocations"]
    assert (first["function"], round(first["change_bytes"] / 2**20)) == ("load", 50)
    assert comparison["memory"]["significant"] and not any(row["significant"] for row in others)
    assert re.search(r"\+50 MiB +MORE +load", pysample("diff", "old.prof", "new.prof").stdout)


def test_a_line_that_has_only_moved_is_no_change(pysample, python, tmp_path):
    program = tmp_path / "program.py"
    for name, margin in ("old", ""), ("new", "\n"):
        program.write_text(
            f"{margin}import time\na = bytearray(30 << 20)\nb = bytearray(9 << 20)\ntime.sleep(0.2)"
        )
        pysample("record", "--memory", "-o", f"{name}.prof", python(), program)
    rows = json.loads(pysample("diff", "--json", "old.prof", "new.prof").stdout)["allocations"]
    assert (rows[0]["label"], rows[0]["line"]) == ("<module> (program.py)", None)
    assert [size >> 20 for size in rows[0]["peak_bytes"]] == [39, 39]
    assert not any(row["significant"] for row in rows)


@pytest.mark.usefixtures("two_runs")
def test_the_pages(pysample, read, tmp_path):
    pysample("flame", "old.prof", "--memory")
    pysample("report", "old.prof", "-o", "report.html")
    pysample("diff", "old.prof", "new.prof", "-o", "diff.html")
    steps = [
        ["text", '.box[data-label^="load"]'],
        ["open", str(tmp_path / "report.html")],
        ["click", '[role=tab]:has-text("Source")'],
        ["text", '#source tr:has-text("len(bytearray")'],
        ["open", str(tmp_path / "diff.html")],
        ["text", 'section:has-text("Memory held") tr:has-text("load")'],
    ]
    box, source, change = read("flame.svg", *steps)
    assert "30 MiB" in box and "10 MiB30 MiB" in source and "+50 MiBmore" in change


def test_what_cannot_be_done_is_explained(pysample, python):
    def error_of(*arguments):
        return pysample(*arguments, check=False).stderr

    old = ROOT / "tests/data/version1.prof"
    assert "needs a command" in error_of("record", "--memory", "--pid", os.getpid())
    assert "record the program with --memory" in error_of("flame", old, "--memory")
    assert "holds only times" in error_of("convert", old, "--memory", "-o", "out.json")
    assert "peak, live or allocated" in error_of("flame", old, "--bytes", "all")
    sleeper = [python(), "-c", "import time; time.sleep(0.3)"]
    dropped = error_of("record", "--memory", "--", "env", "-u", "LD_PRELOAD", *sleeper)
    assert "--memory has seen no allocations" in dropped
