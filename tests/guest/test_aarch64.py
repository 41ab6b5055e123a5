"""Unwinding on aarch64, with pointer authentication and SVE."""

import re
from pathlib import Path

import pytest

from support.tools import system_tool

LIBRARY = """
    #include <arm_sve.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    #define FUNCTION __attribute__((noipa)) void
    int word;
    FUNCTION spin(void) { for (;;) __asm__(""); }
    FUNCTION block(void) { syscall(SYS_futex, &word, 0, 0, 0); __asm__(""); }
    FUNCTION signed_spin(void) { spin(); __asm__(""); }
    FUNCTION signed_block(void) { block(); __asm__(""); }
    FUNCTION keep(svfloat64_t *vector) { spin(); }
    FUNCTION with_vector(void) { svfloat64_t vector = svdup_f64(1); keep(&vector); __asm__(""); }
    FUNCTION vector_spin(void) { with_vector(); __asm__(""); }
"""
CALL = """
    import ctypes, sys
    def main():
        function = ctypes.CDLL("./libsigned.so")[sys.argv[1]]
        print("ready")
        function()
    main()
"""
GAP = "[native stack cut]"


@pytest.fixture(scope="module")
def has_features():
    assert {"paca", "sve"} <= set(Path("/proc/cpuinfo").read_text().split())


@pytest.fixture
def library(has_features, run, script, tmp_path):
    options = [
        "-O2",
        "-march=armv8.3-a+sve",
        "-mbranch-protection=pac-ret+leaf",
        "-shared",
        "-fPIC",
    ]
    run([system_tool("cc"), *options, script(LIBRARY, "signed.c"), "-o", "libsigned.so"])
    return tmp_path / "libsigned.so"


def rules_by_readelf(run, path):
    """{address: rule as print_unwind_rules writes it}, with None where it is an expression."""
    rules, columns, is_function = {}, [], False
    for line in run(["readelf", "-wFN", path]).stdout.splitlines():
        words = line.split()
        if "CIE" in words or "FDE" in words:
            is_function = "FDE" in words
        elif words[:1] == ["LOC"]:
            columns = words
        elif is_function and len(words) == len(columns):
            row = dict(zip(columns, words, strict=True))
            base = re.fullmatch(r"(sp|x\d+)([+-]\d+)", row["CFA"])
            saved = row.get("ra", "u")
            rule = None
            if base and re.fullmatch(r"u|c-\d+", saved):
                name, offset = base[1].replace("sp", "x31").replace("x", "r"), int(base[2])
                pc = "r30+0" if saved == "u" else f"[{name}{offset + int(saved[1:]):+}]"
                rule = f"{name}{offset:+} {pc}"
            rules[int(row["LOC"], 16)] = rule
    return rules


@pytest.mark.parametrize("name", ["signed", "collector", "libc"])
def test_the_rules_are_those_of_readelf(run, binary, library, name):
    path = {
        "signed": library,
        "collector": next(binary.parents[1].glob("lib/**/libpysample_tasks.so")),
        "libc": Path("/lib/aarch64-linux-gnu/libc.so.6"),
    }[name]
    assert ("negate_ra_state" in run(["readelf", "-wfN", path]).stdout) == (name != "libc")
    expected = rules_by_readelf(run, path)
    addresses = "".join(f"{address:x}\n" for address in expected)
    found = run([binary.with_name("print_unwind_rules"), path], input=addresses).stdout.splitlines()
    # readelf prints "u" both for an untouched link register and at the start of a thread.
    differences = [
        (hex(address), wanted, rule)
        for (address, wanted), rule in zip(expected.items(), found, strict=True)
        if wanted and rule != wanted and not (rule == "outermost" and wanted.endswith("r30+0"))
    ]
    print(f"{path.name}: {len(differences)} of {len(found)} rules differ")
    assert len(found) > 10 and differences == []
    if name == "signed":
        of_vectors = [
            rule for rule, wanted in zip(found, expected.values(), strict=True) if not wanted
        ]
        assert set(of_vectors) == {"missing"}


def test_the_fixed_layout_agrees_with_the_headers(run, binary, script):
    checks = script(run([binary.with_name("print_layout_checks"), 11]).stdout, "checks.c")
    headers = ["-I/usr/include/python3.11", "-I/usr/include/python3.11/internal"]
    assert "gilstate" in checks.read_text()
    run([system_tool("cc"), "-fsyntax-only", "-w", *headers, checks])


def test_signed_return_addresses_are_followed(attach, library):
    stacks = attach(CALL, "signed_spin", seconds=3)
    whole = stacks.having("main", "signed_spin", "spin")
    assert whole and not whole.having(GAP)


def test_a_frame_that_holds_a_vector_cuts_the_stack(attach, library):
    stacks = attach(CALL, "vector_spin", seconds=3).having("spin")
    assert stacks.having("main", GAP, "with_vector", "spin").samples == stacks.samples > 0


def test_a_thread_that_is_blocked_in_a_leaf(attach, library):
    stacks = attach(CALL, "signed_block", seconds=2).having("syscall")
    assert stacks and all(
        stack.names[-3:] == ["signed_block", "block", "syscall"] for stack in stacks
    )
    assert not stacks.having(GAP)


def test_a_caller_that_was_called_through_a_pointer_is_a_gap(attach, library):
    stacks = attach(CALL, "block", seconds=2).having("syscall")
    assert stacks and all(stack.names[-2:] == [GAP, "syscall"] for stack in stacks)
    assert all(stack.frames[-3].file.startswith("libffi") for stack in stacks)
