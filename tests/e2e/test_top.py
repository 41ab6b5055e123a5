"""`top`, in a real tmux."""

import pytest

from support.tools import EXAMPLES


def assert_terminal_is_restored(tmux):
    tmux("send-keys", "stty -a | grep -oE ' (echo|icanon) ' | xargs echo modes:", "Enter")
    tmux.expect("modes: icanon echo")
    assert tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.mark.sanitized
def test_ranks_keys_and_resizing(tmux, start, binary, mpi):
    stack = mpi("openmpi4")
    job = start([*stack.mpiexec(2), stack.python, EXAMPLES / "slow_rank.py", "--steps", 10**6])
    tmux.enter(binary, "top", "--pid", job.pid)
    tmux.expect(r"2 ranks.* 0 +\d+ +\d+% +[5-9]\d%.*MiB.*MPI_Gather.*refine \(slow_rank.py")
    tmux("send-keys", "Down", "Down")
    tmux.expect(r"hotspots of rank 1.*\n> +1 .*function\n[^\n]*(refine|sqrt)")
    tmux("send-keys", "s", "s")
    tmux.expect(r"sorted by MPI[^\n]*\n[^\n]*\n +0 ")
    tmux("send-keys", "p")
    tmux.expect("PAUSED")
    for columns, rows in (10, 3), (60, 12), (130, 45):
        tmux("resize-window", "-x", columns, "-y", rows)
    tmux.expect(r"^pysample top(?:[^\n]*\n){44}q quit")
    tmux("send-keys", "q")
    tmux.expect("shell>")
    assert_terminal_is_restored(tmux)
    assert job.poll() is None


@pytest.mark.parametrize("ending", ["exit", "C-c", "C-z"])
def test_other_endings(tmux, target, binary, ending):
    program = target("def wait(): input()\nwait()")
    tmux.enter(binary, "top", "--pid", program.pid)
    tmux.expect(r"wait \(program1.py:1\)")
    if ending == "exit":
        program.send_line()
    else:
        tmux("send-keys", ending)
    tmux.expect("(Stopped|sampling has ended).*shell>")
    assert_terminal_is_restored(tmux)
    if ending == "C-z":
        tmux.enter("fg")
        tmux.expect("q quit")


@pytest.mark.parametrize("quits", [False, True])
def test_a_launched_program_keeps_its_output_and_status(
    tmux, binary, script, python, tmp_path, quits
):
    program = script(f"""
        import os, time
        print("early", "words", flush=True)
        while not os.path.exists("{tmp_path}/go"): time.sleep(0.01)
        print("late", "words")
        exit(7)
    """)
    tmux.enter(binary, "top", "--", python(), program)
    assert "early words" not in tmux.expect(".*program1.py:3.*")[0]
    if quits:
        tmux("send-keys", "q")
        tmux.expect("early words.*runs on")
    (tmp_path / "go").touch()
    tmux.expect("early words.*late words.*shell>")
    tmux("send-keys", "echo status $?", "Enter")
    tmux.expect("status 7")
    assert_terminal_is_restored(tmux)


def test_without_a_terminal(pysample):
    assert "needs a terminal" in pysample("top", "--", "true", check=False).stderr
