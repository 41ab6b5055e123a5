"""Stacks through code that has no unwind tables: CPython's JIT, and kernels like oneDNN's."""

import platform

import pytest

from support.collapsed import Stacks, parse_collapsed
from support.tools import system_tool

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="Generated code is unwound only on x86-64."
)

HOT_LOOP = """
    def heavy(x):
        x = (x * 31 + 7) % 1000003
        x = (x * 37 + 5) % 1000003
        x = (x * 41 + 3) % 1000003
        return (x * 43 + 1) % 1000003
    def loop(rounds):
        x = 1
        for _ in range(rounds):
            x = heavy(x)
    def main():
        loop(100_000)
        maps = [line.split() for line in open("/proc/self/maps")]
        has_code = any("x" in row[1] and row[4] == "0" and "[v" not in row[-1] for row in maps)
        print("ready" if has_code else "the JIT has compiled nothing")
        sorted([10**9], key=loop)
    main()
"""


@pytest.mark.parametrize("name", ["3.13", "3.14", "3.15"])
def test_the_jits_code_is_python_time_in_a_whole_stack(pysample, target, python, name):
    program = target(HOT_LOOP, python=python(name), env={"PYTHON_JIT": 1})
    assert program.read_line() == "ready"
    pysample("record", "--pid", program.pid, "-d", 1, "-r", 500, "-o", "out.prof")
    program.end()
    stacks = parse_collapsed(pysample("convert", "out.prof", "-fraw", "-o", "-").stdout)
    whole = ["<module>", "main", "{built-in method builtins.sorted}"]
    in_python = Stacks(
        stack for stack in stacks if stack.names[:3] == whole and stack.frames[-1].is_python
    )
    assert in_python.samples > 0.9 * stacks.samples
    assert in_python.having("loop", "heavy").samples > 0.5 * stacks.samples
    assert not stacks.having("[generated code]")


# The kernel realigns its stack, calls a part of itself, and fills its frame with a return address
# that looks as good as the true one.
KERNEL = r"""
    #include <string.h>
    #include <sys/mman.h>
    extern const char kernel_start[], kernel_end[];
    __asm__(".section .rodata; .hidden kernel_start, kernel_end; kernel_start:"
            "push %rbx; push %rbp; mov %rsp, %rbp; and $-64, %rsp; sub $256, %rsp;"
            "mov %rdi, %rax; mov %rsp, %rdi; mov $32, %ecx; rep stosq;"
            "1: push %rax; call 3f; pop %rax; test %rax, %rax; jnz 1b;"
            "mov %rbp, %rsp; pop %rbp; pop %rbx; ret;"
            "3: mov $1000, %ecx; 4: dec %ecx; jnz 4b; ret;"
            "kernel_end: .text");
    static void *where(void) { return __builtin_return_address(0); }
    void *finished(void) { void *(*volatile call)(void) = where; return call(); }
    void execute(void (*kernel)(void *), void *decoy) { kernel(decoy); }
    void enter(void) {
      void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
      memcpy(code, kernel_start, kernel_end - kernel_start);
      execute(code, finished());
    }
"""


def test_generated_code_has_its_true_caller_and_that_callers_library(attach, run, script):
    run([system_tool("cc"), "-shared", "-fPIC", script(KERNEL, "k.c"), "-o", "libkernels.so"])
    program = """
        import ctypes
        enter = ctypes.CDLL("./libkernels.so").enter
        print("ready")
        enter()
    """
    stacks = attach(program, options=["-r", 500]).having("[generated code]")
    assert {tuple(stack.names[-3:]) for stack in stacks} == {
        ("enter", "execute", "[generated code]")
    }
    assert {stack.frames[-1].file for stack in stacks} == {"libkernels.so"}
    assert not stacks.having("[native stack cut]")
