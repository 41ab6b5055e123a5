"""What a reader does on the report, the comparison and the SVG. The recordings are made up."""

import json
import re

import pytest

from conftest import BROWSER_SCRIPTS
from support.pages import SAVE, SEARCH, SOLVE, ZOOMED, box, library, samples, tab, toggle
from support.recordings import BCAST, GEMM, MAIN, recording
from support.tools import EXAMPLES, node_package, system_tool

COLLECT = (4, "[garbage collection]", "", "", 0, 0)


def test_the_address_keeps_everything(paged_job, read):
    look = [("value", "#ranks"), ("text", "#total"), ("text", ZOOMED), ("value", SEARCH)]
    first, chosen, *later = zip(
        *[iter(read(
            "report.html", *look,
            ("click", box("solve")), ("type", SEARCH, "gemm"), ("type", "#ranks", "0,2"), *look,
            "reload", *look, "follow_copied_link", *look,
            ("type", "#to", "1"), "back", *look, "forward", ("value", "#to"), "back", *look[:3],
        ))] * 4, strict=True,
    )  # fmt: skip
    assert first[0] == "" and "of 16 ranks" in first[1]
    assert chosen[0] == "0,2" and "of 2 ranks" in chosen[1] and chosen[2].startswith("solve")
    assert later == [chosen, chosen, chosen, ("1.00", *chosen[:3])]


@pytest.mark.parametrize("file", ["diff.html", "flame.svg"])
def test_the_other_pages_keep_their_state_too(paged_job, read, file):
    steps = [("click", box("solve")), ("type", SEARCH, "gemm"), "reload", ("value", SEARCH)]
    query, zoomed, root = read(file, *steps, ("text", ZOOMED), "back", "back", ("text", ZOOMED))
    assert query == "gemm" and zoomed.startswith("solve") and root.startswith("all")


def test_a_zoom_outlives_toggles_tabs_and_filters(paged_job, read):
    changes = [
        [toggle("Native frames")],
        [toggle("Fold libraries")],
        [toggle("Inverted"), toggle("Inverted")],
        [tab("Functions"), tab("Flame graph")],
        [("type", "#ranks", "2")],
    ]
    steps = [step for change in changes for step in (*change, ("text", ZOOMED))]
    seen = read("report.html", ("click", box("solve")), *steps)
    assert [text.split()[0] for text in seen] == ["solve"] * len(changes)


def test_unknown_time_shows_as_ranges_and_a_note(pysample, read, tmp_path):
    gap = (1, "[native stack cut]", "", "", 0, 0)
    for folder, wait in ("seen", BCAST), ("hidden", gap):
        (tmp_path / folder).mkdir()
        for rank, work in enumerate([99, 19]):
            ticks = samples(([MAIN, SOLVE], work), ([MAIN, wait], 99 - work), ([MAIN, BCAST], 1))
            (tmp_path / folder / f"{rank}.prof").write_bytes(recording({"MainThread": ticks}, rank))
        pysample("report", folder, "-o", f"{folder}.html")
    pysample("diff", "seen", "hidden", "-o", "diff.html")
    hidden, seen, split = read(
        "hidden.html",
        ("text", "main"),
        ("open", str(tmp_path / "seen.html")),
        ("text", "main"),
        ("open", str(tmp_path / "diff.html")),
        ("table", "#split"),
    )
    assert "59\N{EN DASH}99%parallel efficiency" in hidden and "waits in MPI may hide" in hidden
    assert "unknown 40" in hidden and "unknown" not in seen
    assert {row[-1] for row in split if row[-2] == "unclear"} == {"MPI", "unknown"}


def test_the_summary_and_the_mpi_view(paged_job, read, report):
    summary, split, chain = read(
        "report.html", ("text", "#summary"), tab("MPI"), ("table", "#split"), ("text", ".chains li")
    )
    truth = report("p")
    assert f"{truth['jobs'][0]['efficiency']['parallel']:.0%}parallel efficiency" in summary
    assert f"stragglercould save up to {truth['findings'][0]['saving_s']:.2f} s" in summary
    assert f"{truth['mpi'][0]['wait_s']:.2f} s" in split[0][0] and split[0][4] == "MPI_Bcast"
    assert re.search(r"ranks 0, 1, 3-15 in MPI_Bcast at main.*for rank 2 in solve \(x.py:11", chain)


def test_messages_by_size_and_by_pair(run, binary, pysample, mpi, script, read):
    source = script("""
        import time
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        for _ in range(5):
            if comm.rank == 0: time.sleep(0.2)
            if comm.rank > 0: comm.Recv(bytearray(3000), comm.rank - 1)
            if comm.rank < 2: comm.Send(bytes(3000), comm.rank + 1)
    """)
    stack = mpi("openmpi4")
    run([*stack.mpiexec(3), binary, "record", "--mpi", "-o", "p/", stack.python, source])
    pysample("report", "p", "-o", "report.html")
    sizes, cell, chains = read(
        "report.html", tab("MPI"), ("table", "#sizes0"),
        ("focus", ".matrix"), ("press", "ArrowRight"), ("text", "#tip"), ("text", ".chains"),
    )  # fmt: skip
    assert [row[:2] for row in sizes] == [["2.0 KiB to under 4.0 KiB", "10"]]
    assert cell == "From rank 0 to rank 1\n5 messages, 15 KiB"
    assert re.search(r"rank 2 in MPI_Recv.*for a rank that waits itself.*for rank 0", chains)


def test_the_timeline_zooms_and_names_the_function(paged_job, read):
    tip = [("hover", "#lanes", 200, 60), ("text", "#tip")]
    whole, zoomed, reloaded, labels, total, legend = read(
        "report.html", *tip, ("type", "#from", "1.7"), ("click", "#zoom-in"), *tip, "reload", *tip,
        ("click", "#everything"), toggle("Threads"), ("text", "#lanes"),
        ("click", "#lanes", 20, 35), ("text", "#total"), toggle("Threads"), ("text", "#legend"),
    )  # fmt: skip
    assert whole.startswith("rank 2 at 0.0") and "solve (x.py:11) > gemm" in whole
    assert zoomed == reloaded and zoomed.startswith("rank 2 at 1.7") and "save (x.py:21)" in zoomed
    assert labels.split("\n")[:4] == ["rank 0", "MainThread 100", "blas 101", "rank 1"]
    assert total == "0.10 s, summed over 1 chosen thread"
    assert "native 100.0%" in legend


def test_processes_are_named_and_filter(pysample, script, python, read):
    source = """
        import multiprocessing, time
        def task(_): time.sleep(0.5)
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool: pool.map(task, [1])
    """
    pysample("record", "-o", "pool.prof", python(), script(source, "pool.py"))
    pysample("report", "pool.prof", "-o", "report.html")
    [labels] = read("report.html", ("text", "#lanes"))
    roles = [label.rpartition(" ")[0] for label in labels.split("\n")[1:]]
    assert sorted(roles) == ["pool.py", "resource tracker", "worker"]
    row = ("click", "#lanes", 20, 24 * (roles.index("worker") + 1) + 10)
    boxes, total = read(
        "report.html", row, ("attributes", ".box", "data-label"), ("text", "#total")
    )
    assert "task (pool.py:2)" in boxes and total.endswith("over 1 chosen thread")


def test_the_source_splits_lines_and_shows_their_spread(paged_job, read):
    splits, lines = read(
        "report.html",
        tab("Source"),
        ("attributes", "#source [role=img]", "title"),
        ("table", "#source"),
    )
    assert splits == ["MPI 18.00 s", "Python 1.20 s, native 8.00 s", "I/O 6.40 s"]
    assert lines[10][3] == "0.50 s to 1.70 s on rank 2"


@pytest.fixture
def graphs(pysample, tmp_path):
    """One thread with deep library stacks and a frame too narrow to see, and a native thread."""
    deep = [MAIN, SOLVE, *map(library, ["fit", "epoch", "batch", "dispatch"]), GEMM]
    rare = (0, "rare", "/project/y.py", "", 3, 1)
    main = samples((deep, 600), ([MAIN, SAVE], 380), ([MAIN, COLLECT], 19), ([MAIN, rare], 1))
    (tmp_path / "in.prof").write_bytes(recording({"main": main, "blas": samples(([GEMM], 1000))}))
    pysample("flame", "in.prof")
    pysample("flame", "in.prof", "--thread", "main", "-o", "main.svg")


def test_libraries_fold_and_nothing_is_a_gap(graphs, read):
    labels = ("attributes", ".box", "data-label")
    folded, solve, found, whole, python = read(
        "flame.svg", labels, ("text", box("solve")), ("type", SEARCH, "batch"), labels,
        ("type", SEARCH, ""), toggle("Fold libraries"), labels, toggle("Native frames"), labels,
    )  # fmt: skip
    assert {"fit (fit.py:5)", "gemm (gemm.c:77)"} <= set(folded)
    assert {label.split()[0] for label in set(whole) - set(folded)} == {
        "epoch",
        "batch",
        "dispatch",
    }
    assert set(found) - set(folded) == {"batch (batch.py:5)"}
    assert solve == "solve (x.py:11)6.00 s, 600 samples, 30.0%"
    assert "[no Python frames]" in python


def test_search_means_what_it_says(graphs, read):
    queries = ["solve (x.py:11)", "[garbage collection]", "[absent note]", "project", "/project/"]
    steps = [step for query in queries for step in (("type", SEARCH, query), ("text", "#matched"))]
    *found, rare, zoomed = read(
        "main.svg", *steps, ("click", "#next"), ("text", ZOOMED),
        ("press", "Escape"), ("click", box("solve")), ("type", SEARCH, "gemm"),
        ("text", "#matched"),
    )  # fmt: skip
    shares = [text.rpartition(", ")[2] for text in found]
    assert shares == ["60.0% of all", "1.9% of all", "No match", "No match", "0.1% of all"]
    assert rare.startswith("rare") and re.search(r"100.0% of the zoom;.* 60.0% of all", zoomed)


def test_the_svg_has_a_keyboard_and_keeps_its_controls(graphs, read):
    narrow, controls = read(
        "main.svg", ("focus", ZOOMED), ("press", "ArrowDown", "ArrowDown", "ArrowLeft"), "focused",
        ("press", "Escape"), toggle("Fold libraries"), ("resize", 1280, 200),
        ("scroll_to", box("gemm")), ("is_on_screen", SEARCH),
    )  # fmt: skip
    assert narrow.startswith("save") and controls
    keys = ("press", "ArrowDown", "ArrowDown", "ArrowLeft", "ArrowLeft")
    assert read("main.svg", ("focus", ZOOMED), keys, "focused") == ["rare (y.py:3)"]


def test_the_keyboard_reaches_the_timeline_and_the_curves(paged_job, read):
    ranks, to, tip, curves = read(
        "report.html", ("focus", "#lanes"), ("press", "ArrowDown", "ArrowDown", "Enter"),
        ("value", "#ranks"), ("press", *["Shift+ArrowRight"] * 5), ("value", "#to"),
        ("text", "#tip"), ("press", "Tab"), ("text", "#tip"),
    )  # fmt: skip
    assert ranks == "2" and 0.1 < float(to) < 0.4 and "solve" in tip and "CPU" in curves


@pytest.mark.parametrize("width", [1366, 700])
def test_results_open_on_screen_and_keep_the_focus(paged_job, pysample, read, tmp_path, width):
    size = ("resize", width, 600)
    line, focus = read(
        "report.html", size, ("click", ".finding"), ("is_on_screen", "tr.picked"), "focused"
    )
    assert line and focus == "Views of the selection"
    many = samples(*(([MAIN, (0, f"f{n}", "x.py", "", n, n)], 1 + (n < 41)) for n in range(1, 60)))
    (tmp_path / "many.prof").write_bytes(recording({"main": many}))
    pysample("report", "many.prof", "-o", "many.html")
    row, detail, title = read(
        "many.html", size, tab("Functions"), ("click", "text=Show more"), "focused",
        ("click", "#functions >> text=f59"), ("is_on_screen", "#detail h3"), "focused",
    )  # fmt: skip
    assert row.endswith("f41 (x.py:41)") and detail and title == "f59 (x.py:59)"


def test_impossible_choices_are_refused_in_words(paged_job, read):
    said = [("text", "#problem"), ("text", "#total")]
    backwards, total, absent, unchanged = read(
        "report.html", ("type", "#from", "1.5"), ("type", "#to", "0.3"), *said,
        ("type", "#ranks", "0,99"), *said,
    )  # fmt: skip
    assert "1.5 is not before 0.3" in backwards and total == unchanged
    assert absent == "There is no rank 99. The ranks are 0-15."


def test_each_page_says_what_it_shows(paged_job, pysample, read, tmp_path):
    for rank in range(16):
        again = recording({"MainThread": samples(([MAIN], 200))}, rank=rank, job="8")
        (tmp_path / "p" / f"again{rank}.prof").write_bytes(again)
    pysample("diff", "p", "faster", "--from", 0.5, "--to", 1, "-o", "diff.html")
    [shown] = read("diff.html", ("text", "#shown"))
    assert "the mean of 2 runs of 16 ranks" in shown and "from 0.5 s, until 1 s" in shown
    pysample("report", "faster", "--rank", "0-3", "--to", 1, "-o", "part.html")
    [shown] = read("part.html", ("text", "#shown"))
    assert shown == "Wall clock, ranks 0-3, until 1 s, summed over threads and ranks."


def test_the_comparison(pysample, read, tmp_path):
    def function(name):
        return (0, name, "x.py", "", 5, 5 + len(name))

    runs = {
        "old": {"gone": 300, "same": 100, "noisy": 100, "grows": 100},
        "new": {"added_later": 200, "same": 100, "noisy": 108, "grows": 350},
    }
    for name, counts in runs.items():
        stacks = samples(*(([MAIN, function(each)], count) for each, count in counts.items()))
        (tmp_path / f"{name}.prof").write_bytes(recording({"main": stacks}))
    pysample("diff", "old.prof", "new.prof", "-o", "diff.html")
    table, sort = ("table", "#functions"), ("click", "#functions >> text=Change")
    on_top, falling, rising, filtered, gone, added, [noisy], [grows] = read(
        "diff.html", ("is_on_screen", "#functions"), sort, table, sort, table,
        ("type", "[data-key=filter]", "same"), table,
        ("type", SEARCH, "gone"), ("text", "#matched"),
        ("type", SEARCH, "added"), ("text", "#matched"), ("type", SEARCH, ""),
        ("attributes", box("noisy"), "style"), ("attributes", box("grows"), "style"),
    )  # fmt: skip
    # The caller of them all has changed only in its total.
    changes = ["+2.50 s", "+2.00 s", "+0.08 s", "0.00 s", "-3.00 s"]
    assert on_top and [row[2] for row in falling] == changes
    assert rising == falling[::-1] and [row[2] for row in filtered] == ["0.00 s"]
    assert gone.startswith("3.00 s → 0.00 s") and added.startswith("0.00 s → 2.00 s")
    assert "rgb(228, 228, 228)" in noisy and "rgb(228, 228, 228)" not in grows


def test_a_cprofile_page_has_calls_and_no_times_on_lines(run, pysample, python, read):
    example = [EXAMPLES / "sort_sum_sleep.py", "--rounds", 2]
    run([python(), "-m", "cProfile", "-o", "in.prof", *example])
    pysample("report", "in.prof", "-o", "report.html")
    functions, lines = read(
        "report.html",
        tab("Functions"),
        ("table", "#functions"),
        tab("Source"),
        ("table", "#source"),
    )
    assert {row[3]: row[4] for row in functions}["{built-in method time.sleep}"] == "2"
    assert all(len(row) <= 2 for row in lines)
    assert any(
        re.search(r"the whole function: .* own, .* in all, 2 calls", row[0]) for row in lines
    )


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_no_view_has_a_serious_fault_or_breaks_a_word(paged_job, read, tmp_path, theme):
    start = [
        ("resize", 700, 900),
        *[("click", "#theme")] * (theme == "dark"),
        ("type", SEARCH, "gemm"),
    ]
    checks = ["serious_faults", "broken_words", "overflows"]
    views = ["Flame graph", "Functions", "Bottom-up", "MPI", "Source", "What if"]
    steps = [step for name in views for step in (tab(name), *checks)]
    seen = read(
        "report.html", *start, *steps, ("open", str(tmp_path / "diff.html")), *start, *checks
    )
    assert seen == [[], [], False] * 7


def test_the_main_paths_in_firefox(paged_job, run, tmp_path):
    node_package("puppeteer-core")
    command = [system_tool("node"), BROWSER_SCRIPTS / "firefox.mjs", system_tool("firefox-esr")]
    files = [tmp_path / name for name in ("report.html", "diff.html", "flame.svg")]
    seen = json.loads(run([*command, *files], env={"HOME": tmp_path}).stdout)
    assert seen["problems"] == [] and all("of the zoom" in text for text in seen["matched"])
    assert [label.split()[0] for label in seen["zoomed"]] == ["solve"] * 3
    assert seen["ranks"] == ["1", ""]
    assert "MPI_Bcast" in seen["tabs"]["MPI"] and "line 11" in seen["tabs"]["Source"]
    assert "predicted wall time" in seen["tabs"]["What if"]
