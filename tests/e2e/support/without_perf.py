"""usage: without_perf.py COMMAND...

Runs a command for which perf_event_open fails with EACCES, as it does for ordinary users on Debian
and Ubuntu. The command's descendants inherit this.
"""

import ctypes
import errno
import os
import platform
import signal
import struct
import sys

LIBC = ctypes.CDLL(None, use_errno=True)
SYS_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
SECCOMP_RET_ERRNO, SECCOMP_RET_ALLOW = 0x0005_0000, 0x7FFF_0000
BPF_LOAD_WORD, BPF_JUMP_IF_EQUAL, BPF_RETURN = 0x20, 0x15, 0x06


def perf_is_allowed() -> bool:
    """Whether this process may open a perf event on its own task clock, in user mode."""
    software, size, task_clock, exclude_kernel = 1, 64, 1, 1 << 5
    attributes = struct.pack("IIQ24xQ16x", software, size, task_clock, exclude_kernel)
    this_thread_on_any_core = map(ctypes.c_long, (0, -1, -1, 0))
    descriptor: int = LIBC.syscall(SYS_PERF_EVENT_OPEN, attributes, *this_thread_on_any_core)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def prctl(*arguments: int) -> None:
    if LIBC.prctl(*map(ctypes.c_ulong, arguments)) != 0:
        raise OSError(ctypes.get_errno(), "cannot install a seccomp filter")


def forbid_perf() -> None:
    # Each is an operation, the instructions to skip if true and if false, and an operand.
    instructions = [
        (BPF_LOAD_WORD, 0, 0, 0),  # The number of the system call is at offset 0.
        (BPF_JUMP_IF_EQUAL, 0, 1, SYS_PERF_EVENT_OPEN),
        (BPF_RETURN, 0, 0, SECCOMP_RET_ERRNO | errno.EACCES),
        (BPF_RETURN, 0, 0, SECCOMP_RET_ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in instructions))
    header = struct.pack("HP", len(instructions), ctypes.addressof(code))
    program = ctypes.create_string_buffer(header)
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program), 0, 0)


def without_perf() -> list[str]:
    """The words that run the command after them without perf events."""
    return [sys.executable, __file__]


if __name__ == "__main__":
    forbid_perf()
    # Python ignores these signals, and the command would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execvp(sys.argv[1], sys.argv[1:])
