"""Deep stacks, many threads, huge functions and unusual names."""

import json
import os
import pstats

import pytest

from support.collapsed import read_collapsed

RECURSION = """
    import sys, threading
    def down(depth):
        if depth: return down(depth - 1)
        print("ready")
        while True: pass
    sys.setrecursionlimit(10**6)
    threading.stack_size(200 << 20)
    threading.Thread(target=down, args=[int(sys.argv[1]) - 1]).start()
"""


@pytest.mark.parametrize("name", ["3.8", "debian", "3.14"])
def test_recursion_5000_deep_is_whole(attach, python, name):
    stack = attach(RECURSION, 5000, python=python(name)).having("down").commonest
    assert stack.names.count("down") == 5000
    assert stack.names[0].endswith("_bootstrap")
    assert not [name for name in stack.names if name.startswith("[")]


@pytest.mark.parametrize("name", ["3.8", "3.14"])
def test_beyond_the_limit_the_cut_is_a_frame(attach, python, name):
    stack = attach(RECURSION, 30000, python=python(name)).having("down").commonest
    assert stack.names[0] == "[stack too deep]"
    assert stack.names.count("down") == 20000


def test_500_threads(attach):
    source = """
        import threading
        gate, never = threading.Barrier(501), threading.Event()
        def idle(): gate.wait(); never.wait()
        for number in range(500): threading.Thread(target=idle, name=f"w{number}").start()
        gate.wait()
        print("ready")
    """
    roots = {stack.names[0] for stack in attach(source, options=["-t"]).having("idle")}
    assert roots == {f"thread w{number}" for number in range(500)}


@pytest.mark.parametrize("name", ["3.7", "debian", "3.14t"])
def test_threads_that_come_and_go(attach, python, name):
    source = """
        import threading, time
        def red(): time.sleep(0.004)
        def blue(): sum(range(100000))
        print("ready")
        while True:
            threads = [threading.Thread(target=f, name=f.__name__) for f in (red, blue) * 3]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
    """
    stacks = attach(source, python=python(name), options=["-t", "-r", 1000])
    for colour in "red", "blue":
        labels = {stack.names[0].split()[1] for stack in stacks.having(colour)}
        assert colour in labels and not labels & {"red", "blue", "MainThread"} - {colour}


@pytest.mark.parametrize("name", ["3.9", "3.10", "3.13"])
def test_a_huge_line_table(attach, python, name):
    body = "".join(f"    x = {number}\n" + "\n" * (number % 3) for number in range(60000))
    source = f"import sys\ndef huge():\n{body}    print('ready'); sys.stdin.readline()\nhuge()\n"
    stack = attach(source, python=python(name)).commonest
    assert stack.python_frames[-1].line == source.count("\n") - 1


@pytest.mark.parametrize("name", ["3.7", "debian", "3.14t"])
def test_unusual_names_reach_every_format(pysample, python, tmp_path, name):
    path = tmp_path / os.fsdecode(b"caf\xe9 \xce\xbb.py")
    source = (
        "import time\ndef größe(): 計算()\ndef 計算(): 𠀀()\ndef 𠀀(): time.sleep(0.2)\ngröße()"
    )
    path.write_text(source, encoding="utf-8")
    formats = ["-fpstats", "-fspeedscope", "-fflamegraph", "-fcollapsed"]
    pysample("record", *formats, "-o", "out", python(name), path, env={"LC_ALL": "C.UTF-8"})

    functions, shown = ["größe", "計算", "𠀀"], "caf\\xe9 λ.py"
    keys = pstats.Stats(str(tmp_path / "out.prof")).stats
    assert {key[2] for key in keys if key[0] == str(path)} == {"<module>", *functions}
    frames = json.loads((tmp_path / "out.json").read_bytes())["shared"]["frames"]
    assert {f["name"] for f in frames if f.get("file", "").endswith(shown)} >= set(functions)
    graph = (tmp_path / "out.svg").read_text(encoding="utf-8")
    assert all(f"{function} ({shown}:" in graph for function in functions)
    assert read_collapsed(tmp_path / "out.txt").having(*functions)[0].frames[0].file.endswith(shown)
