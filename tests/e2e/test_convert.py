"""convert and flame on recordings with known contents."""

import json
import os
import pstats
import resource
import struct
import threading
import xml.etree.ElementTree as ET

import pytest

from support.collapsed import parse_collapsed
from support.recordings import RUNNING, SIGNATURE, THREADS, recording

ALL_FORMATS = ["-f", "pstats", "-f", "speedscope", "-f", "flamegraph", "-f", "collapsed"]


@pytest.fixture
def one(tmp_path):
    path = tmp_path / "one.prof"
    path.write_bytes(recording())
    return path


@pytest.fixture
def job(tmp_path):
    """Three ranks, which start a second apart."""
    folder = tmp_path / "job"
    folder.mkdir()
    for second, rank in enumerate([0, 2, 10]):
        (folder / f"r{rank}.prof").write_bytes(recording(rank=rank, start=second * 10**6))
    return folder


@pytest.fixture
def collapsed(pysample):
    return lambda *words: parse_collapsed(
        pysample("convert", *words, "-f", "raw", "-o", "-").stdout
    )


def roots(stacks):
    return {stack.names[0] for stack in stacks}


def test_default_view(pysample, one):
    result = pysample("convert", one, "-f", "collapsed", "-o", "/dev/stdout")
    assert result.stderr == ""
    assert result.stdout.splitlines() == [
        "gemm (libblas.so) 5",
        "main (x.py:2);MPI_Bcast (libmpi.so);poll (libc.so.6) 10",
        "main (x.py:2);work (x.py:11) 10",
        "main (x.py:2);work (x.py:12);{built-in method time.sleep} 20",
    ]


@pytest.mark.parametrize(
    ("view", "samples"),
    [
        ("--cpu", 23),
        ("-g", 10),
        ("--thread blas", 5),
        ("--thread 100", 40),
        ("--from 0.105 --to 0.305", 20),
    ],
)
def test_views_choose_samples(collapsed, one, view, samples):
    assert collapsed(one, *view.split()).samples == samples


def test_views_shape_stacks(collapsed, one):
    plain = collapsed(one, "--no-native", "-F")
    assert {tuple(stack.names): stack.count for stack in plain} == {
        ("[no Python frame]",): 5,
        ("main",): 10,
        ("main", "work"): 30,
    }
    assert roots(collapsed(one, "-t")) == {"thread MainThread", "thread blas"}


def test_ranks(collapsed, job):
    assert collapsed(job).samples == 3 * 45
    assert roots(collapsed(job, "--by-rank", "--rank", "0,4-10")) == {"rank 0", "rank 10"}
    assert roots(collapsed(job, "--by-rank", "--from", 1, "--to", 2)) == {"rank 2"}
    (job / "other.prof").write_bytes(recording(rank=0, job="8"))
    assert roots(collapsed(job, "--by-rank", "--rank", 0)) == {"job 7 rank 0", "job 8 rank 0"}


def test_speedscope_keeps_ranks_threads_and_order(pysample, job):
    result = json.loads(pysample("convert", job, "-f", "speedscope", "-o", "-").stdout)
    assert [profile["name"] for profile in result["profiles"]] == [
        f"rank {rank}, thread {thread}" for rank in (0, 2, 10) for thread in THREADS
    ]
    frames, profile = result["shared"]["frames"], result["profiles"][2]
    leaves = [frames[stack[-1]]["name"] for stack in profile["samples"]]
    assert leaves == ["work", "{built-in method time.sleep}", "poll"]
    assert (profile["startValue"], profile["weights"]) == (1, [0.1, 0.2, 0.1])
    assert {"name": "gemm", "file": "gemm.c", "line": 77} in frames


def test_a_folder_counts_each_recording_once(pysample, collapsed, job):
    pysample("convert", job, "-o", job / "all", *ALL_FORMATS)
    pysample("flame", job, "-o", job)
    pysample("convert", job / "r0.prof", "-o", job / "copy.prof")
    pysample("convert", job, "-o", job / "all.prof")
    (job / "job.log").write_text("{ not a profile")
    (job / "empty.prof").touch()
    assert {"all.prof", "all.json", "all.txt", "flame.svg"} < set(os.listdir(job))
    assert collapsed(job, job / "r2.prof").samples == 3 * 45
    assert pstats.Stats(str(job / "all.prof")).total_tt == pytest.approx(3 * 0.45)
    warnings = [line for line in pysample("flame", job).stderr.splitlines() if "warning" in line]
    assert len(warnings) == 1 and "empty.prof" in warnings[0]


def test_more_files_than_descriptors(pysample, tmp_path):
    for rank in range(100):
        (tmp_path / f"r{rank}.prof").write_bytes(recording(rank=rank, finished=False))
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))  # noqa: E731
    result = pysample("convert", ".", "-f", "raw", "-o", "-", preexec_fn=limit)
    assert parse_collapsed(result.stdout).samples == 100 * 45
    assert "97 more files" in result.stderr


def test_an_unfinished_file_is_finished_in_place(pysample, one):
    original = recording(finished=False)
    one.write_bytes(original)
    assert "unfinished" in pysample("convert", one, "-o", one).stderr
    assert one.read_bytes().endswith(original)
    stats = pstats.Stats(str(one)).stats
    assert stats["libmpi.so", 0, "MPI_Bcast"][:4] == pytest.approx((10, 10, 0.1, 0.1))


def test_damage_keeps_what_came_before(pysample, one):
    one.write_bytes(recording()[:-40])
    result = pysample("convert", one, "--thread", "MainThread", "-f", "raw", "-o", "-")
    assert parse_collapsed(result.stdout).samples == 39
    assert "cut off" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "flame job -o job/r0.prof",
        "flame job/r2.prof -o job/r0.prof",
        "convert -o job/r0.prof job/r2.prof",
        "convert -o job/r0.prof job/r2.prof job/r10.prof",
        "convert job -o job/r0.prof",
        "convert job --rank 2 -o job/r0.prof",
        "convert job/r0.prof --cpu -o link.prof",
    ],
)
def test_no_output_destroys_a_recording(pysample, job, tmp_path, command):
    (tmp_path / "link.prof").symlink_to(job / "r0.prof")
    result = pysample(*command.split(), check=False)
    assert result.returncode == 1 and "will not overwrite" in result.stderr
    assert (job / "r0.prof").read_bytes() == recording(rank=0)


@pytest.mark.parametrize("command", ["{} -o job/copy.prof", "-o copy.prof {}"])
def test_a_script_can_write_one_copy_again_and_again(pysample, job, tmp_path, command):
    for rank in 0, 2:
        pysample("convert", *command.format(f"job/r{rank}.prof").split())
        (copy,) = tmp_path.rglob("copy.prof")
        assert f'"rank": {rank}' in pysample("report", "--json", copy).stdout


def test_a_named_pipe_is_written_to(pysample, one, tmp_path):
    pipe, received = tmp_path / "pipe.txt", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    pysample("convert", one, "-o", pipe)
    reader.join()
    assert pipe.is_fifo() and parse_collapsed(received[0]).samples == 45


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("flame missing.prof", 1, "missing.prof: No such file"),
        ("flame empty.prof", 1, "it is empty"),
        ("flame x.py", 1, "neither a pysample recording nor a cProfile file"),
        ("flame newer.prof", 1, "upgrade pysample"),
        ("flame folder", 1, "no profile in folder"),
        ("flame one.prof --from 99", 1, "no samples match --from"),
        ("convert one.prof --rank 1 -o out.json", 1, "no input comes from an MPI job"),
        ("flame one.prof -o missing/out.svg", 1, "create its folder"),
        ("flame", 2, "name a profile"),
        ("flame one.prof --rank 3-1", 2, "such as 0,4-7"),
        ("flame one.prof --from 2 --to 1", 2, "later than --from"),
        ("flame one.prof --cp", 2, "--cp"),
        ("convert one.prof", 2, "-o out.json"),
        ("convert one.prof -o -", 2, "choose it with -f"),
        ("convert one.prof -f png -o out", 2, "unknown format png"),
        ("falme", 2, "unknown command falme"),
    ],
)
def test_errors(pysample, one, tmp_path, command, status, words):
    (tmp_path / "empty.prof").touch()
    (tmp_path / "x.py").write_text("import pysample\n")
    (tmp_path / "newer.prof").write_bytes(SIGNATURE + struct.pack("<I", 2))
    (tmp_path / "folder").mkdir()
    before = set(os.listdir(tmp_path))
    result = pysample(*command.split(), check=False)
    assert (result.returncode, result.stdout) == (status, "")
    [line] = result.stderr.splitlines()
    assert line.startswith("pysample: ") and words in line
    assert set(os.listdir(tmp_path)) == before


def test_root_cuts_the_callers_above_a_file(pysample, one):
    def stack(*files):
        return [(0, "f", f"/app/{file}.py", "", 2, 1) for file in files], RUNNING

    one.write_bytes(recording({"main": [stack("a", "x", "b", "x"), stack("a", "xx")]}))
    lines = pysample("convert", one, "--root", "x.py", "-f", "collapsed", "-o", "-").stdout
    assert sorted(lines.replace("/app/", "").splitlines()) == [
        "f (a.py:2);f (xx.py:2) 1",
        "f (x.py:2);f (b.py:2);f (x.py:2) 1",
    ]


@pytest.mark.sanitized
def test_hostile_names_stay_text(pysample, one, tmp_path):
    name, file = 'a;b <&"\n</script>]]>\x1b[2J é', os.fsdecode(b"caf\xe9.py")
    one.write_bytes(recording({name: [([(0, name, file, "", 2, 1)], RUNNING)]}))
    pysample("convert", one, "-t", "-o", "out", *ALL_FORMATS)

    assert (file, 1, name) in pstats.Stats(str(tmp_path / "out.prof")).stats
    frames = json.loads((tmp_path / "out.json").read_bytes())["shared"]["frames"]
    assert frames == [{"name": name, "file": r"caf\xe9.py", "line": 2}]
    shown = r'a;b <&"\x0a</script>]]>\x1b[2J é'
    svg = ET.parse(tmp_path / "out.svg")
    assert rf"{shown} (caf\xe9.py:2)" in [text.text for text in svg.findall(".//{*}text")]
    assert len(svg.findall(".//{*}script")) == 1
    field = shown.replace(";", r"\x3b")
    expected = f"thread {field};{field} (caf\\xe9.py:2) 1\n"
    assert (tmp_path / "out.txt").read_text(encoding="utf-8") == expected


def test_the_trace_has_a_process_for_each_rank_on_one_clock(pysample, job):
    text = pysample("convert", job, "--cpu", "-f", "chrometrace", "-o", "-").stdout
    events = json.loads(text)["traceEvents"]
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert names == ["rank 0 on node", "rank 2 on node", "rank 10 on node"]
    main = [(e["ph"], e["ts"]) for e in events if e["pid"] == 2 and e["name"] == "main (x.py:2)"]
    assert main == [("B", 1_000_000), ("E", 1_100_000), ("B", 1_300_000), ("E", 1_400_000)]


@pytest.mark.sanitized
def test_record_writes_the_exports(pysample, python, tmp_path):
    command = [python(), "-c", "import time; time.sleep(0.2); sum(range(10**7))"]
    pysample("record", "-o", "out.pb.gz", "-fpprof", "-fchrometrace", "--", *command)
    assert sorted(os.listdir(tmp_path)) == ["out.pb.gz", "out.trace.json"]
    events = json.loads((tmp_path / "out.trace.json").read_bytes())["traceEvents"]
    assert max(e["args"]["value"] for e in events if e["name"] == "memory (MiB)") > 1


def test_record_sums_up_what_convert_reads_from_the_samples(
    pysample, script, python, package, tmp_path
):
    program = script("""
        import threading, time, pysample
        def work(depth):
            return work(depth - 1) if depth else sorted(range(300_000), key=lambda x: -x)
        for _ in range(3):
            threading.Thread(target=time.sleep, args=[0.1]).start()
            with pysample.task("step"):
                work(3)
            time.sleep(0.05)
    """)
    pysample("record", "-r", 500, "-o", "out.prof", python(), program)
    pysample("convert", "out.prof", "-o", "again.prof")
    recorded, converted = (
        pstats.Stats(str(tmp_path / n)).stats for n in ("out.prof", "again.prof")
    )
    assert recorded.keys() == converted.keys() and len(recorded) > 5
    for key, (*costs, callers) in recorded.items():
        assert costs == pytest.approx(list(converted[key][:4]))
        assert callers == {name: pytest.approx(cost) for name, cost in converted[key][4].items()}
