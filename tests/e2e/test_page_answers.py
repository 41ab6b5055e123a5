"""The pages' predictions, advice, steps and studies, and their handling of large or odd runs."""

import json
import re

import pytest

from support.pages import SEARCH, SOLVE, ZOOMED, box, samples, tab, toggle
from support.recordings import BCAST, MAIN, SLEEPING, recording

CHECKS = ["serious_faults", "broken_words", "overflows"]


def test_what_if_is_the_replays_answer(paged_job, read, report):
    [choices] = read("report.html", tab("What if"), ("texts", "#code option"))
    line = next(at for at, text in enumerate(choices) if text.startswith("line solve (x.py:11)"))
    half, none, after = read(
        "report.html", tab("What if"), ("choose", "#code", line), ("text", "#prediction"),
        ("focus", "#factor"), ("press", "End"), "reload", ("text", "#prediction"),
        ("text", "#bottleneck"),
    )  # fmt: skip
    for text, factor in (half, 0.5), (none, 0):
        truth = report("p", "--what-if", f"x.py:11={factor}")["what_if"]
        assert text.startswith(f"{truth['predicted_s']:.2f} spredicted wall time")
        assert f"{truth['low_s']:.2f} s to {truth['high_s']:.2f} s" in text
    assert "save (x.py:21)" in after


def test_the_critical_path_is_marked_and_filters(paged_job, read, report):
    on_path, off_path, labels, solve = read(
        "report.html", ("hover", "#lanes", 700, 60), ("text", "#tip"),
        ("hover", "#lanes", 700, 12), ("text", "#tip"), toggle("Critical path only"),
        ("attributes", ".box", "data-label"), ("text", box("solve")),
    )  # fmt: skip
    assert "critical path" in on_path and "critical path" not in off_path
    assert "MPI_Bcast" not in str(labels)
    [truth] = [row for row in report("p")["functions"] if row["function"] == "solve"]
    assert f"{truth['critical_s']:.2f} s" in solve


def test_what_if_tells_functions_of_one_name_apart(pysample, read, tmp_path):
    first, second = ((0, "run", name, "", 3, 2) for name in ("a.py", "b.py"))
    ticks = samples(([MAIN, first], 100), ([MAIN, second], 60))
    (tmp_path / "in.prof").write_bytes(recording({"main": ticks}))
    pysample("report", "in.prof", "-o", "report.html")
    [choices] = read("report.html", tab("What if"), ("texts", "#code option"))
    steps = [
        step
        for name in ("a.py", "b.py")
        for step in (
            ("choose", "#code", choices.index(f"function run ({name}:2)")),
            ("text", "#prediction"),
        )
    ]
    of_first, of_second = read("report.html", tab("What if"), *steps)
    assert "0.50 sgained" in of_first and "0.30 sgained" in of_second


def test_the_critical_path_follows_the_chosen_thread(paged_job, read, tmp_path):
    def with_thread(place):
        return ("go_to", tmp_path / "report.html", f"threads=2.{place}&critical=true")

    labels = ("attributes", ".box", "data-label")
    main, helper = read("report.html", with_thread(0), labels, with_thread(1), labels)
    assert "solve" in str(main) and helper == []


def test_advice_steps_and_memory_of_a_real_run(pysample, script, python, report, read):
    program = script("""
        import time
        names, kept = [str(number) for number in range(3000)], []
        for step in range(8):
            kept.append(bytearray(10_000_000))
            end = time.monotonic() + (0.6 if step == 5 else 0.15)
            while time.monotonic() < end:
                found = "absent" in names
        """)
    pysample("record", "--memory", "-o", "out.prof", python(), program)
    pysample("report", "out.prof", "-o", "report.html")
    bar = '.step-bars [aria-label^="Step 5:"]'
    rows, [whole], *faults, start, end, pressed, [part] = read(
        "report.html", ("resize", 700, 900), tab("Source"), ("table", "#source"),
        ("attributes", "tr:nth-child(4) .spark", "aria-label"), *CHECKS, tab("Steps"), *CHECKS,
        ("click", bar), ("value", "#from"), ("value", "#to"), ("attributes", bar, "aria-pressed"),
        tab("Source"), ("attributes", "tr:nth-child(4) .spark", "aria-label"),
    )  # fmt: skip
    assert rows[6][-2] == "7" and rows[7][0].startswith("linear-search, could save up to")
    slowest = report("out.prof")["steps"][0]["slowest"][0]
    assert float(start) == pytest.approx(slowest["start_s"], abs=0.011)
    assert float(end) - float(start) == pytest.approx(slowest["seconds"], abs=0.021)
    assert pressed == ["true"] and faults == [[], [], False] * 2
    assert re.fullmatch(r"From (0 B|9.5 MiB) to 76 MiB, and at most 76 MiB", whole)
    assert re.fullmatch(r"From [1-5]\d MiB to [45]\d MiB.*", part)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_studys_page(pysample, read, tmp_path, theme):
    serial = (0, "serial", "x.py", "", 31, 30)
    for size in 1, 2, 4:
        (tmp_path / f"n{size}").mkdir()
        for rank in range(size):
            ticks = samples(([MAIN, SOLVE], 240 // size), ([MAIN, BCAST if rank else serial], 60))
            (tmp_path / f"n{size}/{rank}.prof").write_bytes(recording({"main": ticks}, rank))
    words = ["diff", "n1", "n2", "n4", "--predict", 8]
    pysample(*words, "-o", "study.html")
    truth = json.loads(pysample(*words, "--json").stdout)
    charts, values, lines, losses, figures, prediction, request, *faults = read(
        "study.html", ("resize", 700, 900), *[("click", "#theme")] * (theme == "dark"),
        ("attributes", ".chart", "aria-label"), ("table", "#values"), ("table", "#lines"),
        ("table", "#losses"), ("table", "#figures"), ("text", ".prediction"),
        ("text", "#request pre"), *CHECKS,
    )  # fmt: skip
    assert [label.split(" by ")[0] for label in charts] == ["Wall time", "Speed-up", "Efficiency"]
    assert charts[0].endswith("3 s at 1, 1.8 s at 2, 1.2 s at 4, 0.9 s at 8")
    assert values[2][:4] == ["4", "1.20 s", "2.50", "63%"]
    assert lines[0][3:] == ["0.45 s", "constant", "serial (x.py:31)"]
    assert [row[1] for row in losses] == ["0.30 s", "0.45 s"]
    balance = next(row for row in figures if row[-1] == "load balance")
    assert float(balance[2][:-1]) == pytest.approx(
        100 * truth["runs"][2]["efficiency"]["load_balance"], abs=0.51
    )
    assert "about 0.90 s" in prediction and request.splitlines() == truth["scaling"]["request"]
    assert faults == [[], [], False]


def test_a_studys_page_names_a_failed_run_and_the_lines(pysample, script, python, read):
    program = script("import sys, time\ntime.sleep(0.2)\nsys.exit(sys.argv[1] == 'c')")
    pysample("sweep", "-L", "v", "a,b,c", "-o", "s/", python(), program, "{v}")
    pysample("diff", "s", "-o", "diff.html")
    head, lines = read("diff.html", ("text", "#shown"), ("table", "#changed-lines"))
    assert "Left out: the run with v = c" in head
    assert any(row[-1] == f"<module> ({program.name}:2)" for row in lines)


def test_the_curves_are_those_of_the_chosen_process(pysample, script, python, read):
    program = script("""
        import multiprocessing, time
        if __name__ == "__main__":
            helper = multiprocessing.get_context("fork").Process(target=time.sleep, args=[1.5])
            helper.start()
            while helper.is_alive(): pass
        """)
    pysample("record", "-o", "out.prof", python(), program)
    pysample("report", "out.prof", "-o", "report.html")
    look = [("hover", "#curves", 700, 30), ("text", "#tip"), ("text", "#curves-note")]
    both, of_both, helper, of_helper = read(
        "report.html", *look, ("click", "#lanes", 20, 58), *look
    )
    assert "all processes" in of_both and "CPU 0.0 cores" not in both
    assert re.search(r"are of \D+ \d+, with", of_helper) and "CPU 0.0 cores" in helper


def test_rare_readings_leave_no_gap_in_a_busy_curve(pysample, read, tmp_path):
    ticks = [([MAIN], SLEEPING)] * 200 + samples(([MAIN, SOLVE], 201))
    made = recording({"main": ticks}, cpu={0: 1, 280: 0, 299: 10**6, 399: 10**6})
    (tmp_path / "in.prof").write_bytes(made)
    pysample("report", "in.prof", "-o", "report.html")
    steps = [
        step for x in (500, 770, 1030) for step in (("hover", "#curves", x, 30), ("text", "#tip"))
    ]
    cores = [re.search(r"CPU (\S+)", tip)[1] for tip in read("report.html", *steps)]
    assert cores == ["0.0", "1.0", "1.0"]


def test_each_tooltip_names_a_function_where_ticks_are_sparse(pysample, script, python, read):
    program = script("import time\ndef rest(): time.sleep(1)\nrest()")
    pysample("record", "-r", 20, "-o", "out.prof", python(), program)
    pysample("report", "out.prof", "-o", "report.html")
    steps = [
        step for x in range(400, 1000, 17) for step in (("hover", "#lanes", x, 9), ("text", "#tip"))
    ]
    assert all("Mostly in rest" in tip for tip in read("report.html", *steps))


def test_a_typed_rank_among_many_is_shown(pysample, read, tmp_path):
    for rank in range(600):
        ticks = samples(([MAIN, BCAST], 1 + (rank in (9, 10))), ([MAIN, SOLVE], 1))
        (tmp_path / f"{rank}.prof").write_bytes(recording({"main": ticks}, rank))
    pysample("report", ".", "-o", "report.html")
    before, after = read(
        "report.html", ("text", "#lanes"), ("type", "#ranks", "571"), ("text", "#lanes")
    )
    assert "rank 571" not in before and "rank 571" in after.split("\n")


def test_pairs_that_are_left_out_are_counted(run, binary, pysample, mpi, script, read):
    program = script("""
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        for shift in range(world.size):
            right, left = (world.rank + shift) % world.size, (world.rank - shift) % world.size
            world.sendrecv(0, right, source=left)
        """)
    stack = mpi("openmpi4")
    run([*stack.mpiexec(15), binary, "record", "--mpi", "-o", "p/", stack.python, program])
    pysample("report", "p", "-o", "report.html")
    [note] = read("report.html", tab("MPI"), ("text", "#more-pairs0"))
    assert note.startswith("These are the 200 largest of 225 pairs.")


def test_ranks_sort_by_number(pysample, read, tmp_path):
    for rank in 9, 10:
        stack = [MAIN, (0, "exchange", "x.py", "", rank, 1), BCAST]
        (tmp_path / f"{rank}.prof").write_bytes(recording({"main": samples((stack, rank))}, rank))
    pysample("report", ".", "-o", "report.html")
    [calls] = read("report.html", tab("MPI"), ("click", "text=Most on"), ("table", "#calls"))
    assert [row[5] for row in calls] == ["rank 9", "rank 10"]


def test_a_stragglers_mpi_tab_has_the_waiters(paged_job, read):
    text, calls = read(
        "report.html", ("click", ".finding"), tab("MPI"), ("text", "#mpi"), ("table", "#calls")
    )
    assert "the other ranks' calls" in text and (calls[0][1], calls[0][6]) == ("15", "MPI_Bcast")


def test_a_line_has_a_link_that_opens_on_screen(paged_job, read):
    address, shown, line = read(
        "report.html", ("resize", 1366, 600), tab("Source"), ("click", '[data-key="line 27"]'),
        "address", "follow_copied_link", ("is_on_screen", "tr.picked"), ("text", "tr.picked"),
    )  # fmt: skip
    assert "line=27" in address and shown and line.endswith("line 27")


def test_keys_in_a_row_are_one_step_of_the_history(paged_job, read):
    first, tabs, timeline = read(
        "report.html", "history_length", ("focus", "[role=tab]"), ("press", *["ArrowRight"] * 3),
        "history_length", ("focus", "#lanes"), ("press", *["Shift+ArrowRight"] * 4),
        "history_length",
    )  # fmt: skip
    assert (tabs, timeline) == (first + 1, first + 2)


def test_a_deep_svg_scrolls_to_its_results(pysample, read, tmp_path):
    deep = [MAIN, *((0, f"level{depth}", "x.py", "", depth, 1) for depth in range(1, 90))]
    wordy = (0, "a_name_that_is_far_too_long_for_its_box", "x.py", "", 123, 1)
    ticks = samples((deep, 90), ([MAIN, wordy], 10))
    (tmp_path / "in.prof").write_bytes(recording({"main": ticks}))
    pysample("flame", "in.prof")
    has_number, found, root = read(
        "flame.svg", ("shows_end", f"{box('a_name')} .name"), ("type", SEARCH, "level88"),
        ("is_on_screen", box("level88")), ("click", box("level88")), ("click", "#reset"),
        ("is_on_screen", ZOOMED),
    )  # fmt: skip
    assert has_number and found and root


def test_a_time_just_under_a_tenth_of_a_second_is_plain(pysample, read, tmp_path):
    (tmp_path / "in.txt").write_text("brief 997\nother 1\n")
    pysample("flame", "in.txt", "--rate", 10_000)
    [text] = read("flame.svg", ("text", box("brief")))
    assert text.startswith("brief0.10 s")


def test_the_diff_finds_a_function_that_only_calls_others(pysample, read, tmp_path):
    driver = (0, "driver", "x.py", "", 41, 40)
    for name, count in ("old", 200), ("new", 0):
        ticks = samples(([MAIN, driver, SOLVE], count), ([MAIN], 100))
        (tmp_path / f"{name}.prof").write_bytes(recording({"main": ticks}))
    pysample("diff", "old.prof", "new.prof", "-o", "diff.html")
    head, [row] = read(
        "diff.html", ("type", "[data-key=filter]", "driver"), ("texts", "#functions th"),
        ("table", "#functions"),
    )  # fmt: skip
    shown = dict(zip(head, row, strict=True))
    assert (shown["Own, old"], shown["Total, old"], shown["Verdict"]) == (
        "0.00 s",
        "2.00 s",
        "faster",
    )
