"""No sample joins the Python frames of one greenlet to the native frames of another."""

import sys

import pytest

# Each side reaches its switch through a built-in of its own. The second greenlet is started from
# within the first, so that the first one's frames lie above it on the thread's stack.
SIDES = """
    def sorting():
        while True: sorted([0], key=sorting_step)
    def summing():
        while True: sum(map(summing_step, [0]))
"""
GREENLET = """
    import greenlet
    def sorting_step(_): second.switch(); return 0
    def summing_step(_): first.switch(); return 0
    first, second = greenlet.greenlet(sorting), greenlet.greenlet(summing)
    print("ready")
    first.switch()
"""
GEVENT = """
    import gevent
    def sorting_step(_): gevent.sleep(0); return 0
    def summing_step(_): gevent.sleep(0); return 0
    print("ready")
    gevent.joinall([gevent.spawn(sorting), gevent.spawn(summing)])
"""
SORTED, SUM = "{built-in method builtins.sorted}", "{built-in method builtins.sum}"


@pytest.mark.parametrize("switching", [GREENLET, GEVENT], ids=["greenlet", "gevent"])
def test_switching_greenlets_are_never_mixed(attach, switching):
    stacks = attach(SIDES + switching, python=sys.executable, options=["-r", 2000], seconds=1.5)
    for stack in stacks:
        names = set(stack.names)
        is_sorting = names & {
            "sorting",
            "sorting_step",
            SORTED,
            "{method 'sort' of 'list' objects}",
        }
        assert not (is_sorting and names & {"summing", "summing_step", SUM}), stack.names
    assert stacks.having("sorting", SORTED, "sorting_step")
    assert stacks.having("summing", SUM, "summing_step")
