"""The kinds of system call. Each function sets up a scene and says which call to make in it."""

import ctypes
import errno
import fcntl
import mmap
import os
import select
import signal
import socket
import struct
import termios
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import extension
from call import Call, buffer, iovec, message_headers, structure, timespec
from scene import set_timeout

KIB, MIB = 1 << 10, 1 << 20
LARGEST_PIPE = MIB  # An ordinary user can make none larger.
SHORT_WAIT = 20  # microseconds
LONG_WAIT = 600 * 10**6  # microseconds; no call should reach it
MESSAGES = 16  # in each sendmmsg and recvmmsg

# Python's modules lack these constants, which are the same on x86-64 and aarch64.
FUTEX_WAIT = 0
IORING_ENTER_GETEVENTS, IORING_ENTER_EXT_ARG = 1, 8
IPC_PRIVATE = IPC_RMID = 0
MADV_POPULATE_WRITE = 23


@dataclass
class Plan:
    call: Call
    expected: int  # the result, or the negated errno, when nothing disturbs the call
    builtin: Callable[[], int] | None = None  # the same call through Python's own built-in
    before: Sequence[Call] = ()  # what must be done before each call


@dataclass
class Kind:
    family: str
    size: int
    set_up: Callable[..., Plan]


class Unavailable(Exception):
    """The kernel lacks this call, or a container forbids it."""


KINDS = {}


def kind(family, size=64 * KIB):
    """Adds a kind. With its usual `size`, a call takes some tens of microseconds."""

    def add(set_up):
        KINDS[set_up.__name__] = Kind(family, size, set_up)
        return set_up

    return add


def optional(call):
    """Makes a call that sets up a feature which not every machine has."""
    try:
        return call.require()
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.EPERM, errno.EINVAL):
            raise Unavailable(error.strerror) from error
        raise


def rewind(descriptor):
    return Call("lseek", descriptor, 0, os.SEEK_SET)


def short_sleep():
    return Call("nanosleep", timespec(SHORT_WAIT), 0)


def read_plan(scene, source):
    size = scene.size
    return Plan(Call("read", source, scene.data, size), size, lambda: len(os.read(source, size)))


def write_plan(scene, sink):
    data, size = scene.data, scene.size
    return Plan(Call("write", sink, data, size), size, lambda: os.write(sink, data))


def writev_plan(scene, sink):
    data = scene.data
    return Plan(Call("writev", sink, iovec(data), 1), scene.size, lambda: os.writev(sink, [data]))


# Devices never block, but look for a signal after each page.


@kind("devices", 32 * KIB)
def getrandom(scene):
    size = scene.size
    return Plan(Call("getrandom", scene.data, size, 0), size, lambda: len(os.getrandom(size)))


@kind("devices", 32 * KIB)
def urandom_read(scene):
    return read_plan(scene, scene.open("/dev/urandom", os.O_RDONLY))


@kind("devices", 32 * KIB)
def random_read(scene):
    # This goes through a method of a file object, where the other reads go through a function.
    data, size = scene.data, scene.size
    file = scene.enter_context(open("/dev/random", "rb", buffering=0))  # noqa: SIM115
    return Plan(Call("read", file.fileno(), data, size), size, lambda: file.readinto(data))


@kind("devices", MIB)
def zero_read(scene):
    return read_plan(scene, scene.open("/dev/zero", os.O_RDONLY))


@kind("devices", MIB)
def full_read(scene):
    return read_plan(scene, scene.open("/dev/full", os.O_RDONLY))


@kind("devices", 32 * KIB)
def urandom_write(scene):
    return write_plan(scene, scene.open("/dev/urandom", os.O_WRONLY))


# A write that has to wait for room returns what it has written so far.


def drained_pipe(scene):
    reader, writer = scene.pipe(min(scene.size // 4, 64 * KIB))
    scene.drain(reader)
    return writer


def drained_socket(scene, pair):
    near, far = pair
    scene.drain(far.fileno())
    return near


def send_plan(scene, end):
    data, size = scene.data, scene.size
    return Plan(Call("send", end.fileno(), data, size, 0), size, lambda: end.send(data))


def sendmsg_plan(scene, end):
    data = scene.data
    call = Call("sendmsg", end.fileno(), message_headers(data), 0)
    return Plan(call, scene.size, lambda: end.sendmsg([data]))


@kind("writes")
def pipe_write(scene):
    return write_plan(scene, drained_pipe(scene))


@kind("writes")
def pipe_writev(scene):
    return writev_plan(scene, drained_pipe(scene))


@kind("writes")
def unix_write(scene):
    return write_plan(scene, drained_socket(scene, scene.unix_sockets()).fileno())


@kind("writes")
def unix_writev(scene):
    return writev_plan(scene, drained_socket(scene, scene.unix_sockets()).fileno())


@kind("writes")
def unix_send(scene):
    return send_plan(scene, drained_socket(scene, scene.unix_sockets()))


@kind("writes")
def unix_sendmsg(scene):
    return sendmsg_plan(scene, drained_socket(scene, scene.unix_sockets()))


@kind("writes", 256 * KIB)
def tcp_send(scene):
    return send_plan(scene, drained_socket(scene, scene.tcp_sockets()))


@kind("writes", 256 * KIB)
def tcp_sendmsg(scene):
    return sendmsg_plan(scene, drained_socket(scene, scene.tcp_sockets()))


@kind("writes", 16 * KIB)
def sendmmsg(scene):
    end = drained_socket(scene, scene.unix_sockets(socket.SOCK_DGRAM))
    headers = message_headers(buffer(KIB), MESSAGES)
    return Plan(Call("sendmmsg", end.fileno(), headers, MESSAGES, 0), MESSAGES)


# A receive that waits for a certain amount returns what it has got so far.


def fed_socket(scene, pair):
    near, far = pair
    scene.feed(far.fileno())
    return near


def recv_plan(scene, end, flags):
    data, size = scene.data, scene.size
    call = Call("recv", end.fileno(), data, size, flags)
    return Plan(call, size, lambda: end.recv_into(data, size, flags))


@kind("receives")
def unix_recv_waitall(scene):
    return recv_plan(scene, fed_socket(scene, scene.unix_sockets()), socket.MSG_WAITALL)


@kind("receives")
def tcp_recv_waitall(scene):
    # TCP's buffers are large, so the receiver would never wait for a peer that did not pause.
    near, far = scene.tcp_sockets()
    scene.peer(Call("write", far.fileno(), scene.data, scene.size // 2), short_sleep())
    return recv_plan(scene, near, socket.MSG_WAITALL)


@kind("receives")
def recvmsg_waitall(scene):
    end, data = fed_socket(scene, scene.unix_sockets()), scene.data
    call = Call("recvmsg", end.fileno(), message_headers(data), socket.MSG_WAITALL)
    return Plan(call, scene.size, lambda: end.recvmsg_into([data], 0, socket.MSG_WAITALL)[0])


@kind("receives")
def recv_low_water(scene):
    end = fed_socket(scene, scene.unix_sockets())
    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, scene.size)
    return recv_plan(scene, end, 0)


@kind("receives", 4 * KIB)
def recvmmsg(scene):
    end = fed_socket(scene, scene.unix_sockets(socket.SOCK_DGRAM))
    headers = message_headers(scene.data, MESSAGES)
    return Plan(Call("recvmmsg", end.fileno(), headers, MESSAGES, 0, 0), MESSAGES)


# Terminals look for a signal even when they need not wait.


@kind("terminals", 16 * KIB)
def terminal_write(scene):
    controller, terminal = scene.terminal()
    scene.drain(controller)
    return write_plan(scene, terminal)


@kind("terminals")
def terminal_read_vmin(scene):
    # Linux copies from a terminal in pieces of 64 bytes, and a larger minimum is not kept.
    minimum = 64
    controller, terminal = scene.terminal()
    *settings, characters = termios.tcgetattr(terminal)
    characters[termios.VMIN] = minimum
    termios.tcsetattr(terminal, termios.TCSANOW, [*settings, characters])
    scene.peer(Call("write", controller, scene.data, minimum // 2), short_sleep())
    call = Call("read", terminal, scene.data, minimum)
    return Plan(call, minimum, lambda: len(os.read(terminal, minimum)))


@kind("terminals")
def tcdrain(scene):
    _, terminal = scene.terminal()

    def builtin():
        try:
            return termios.tcdrain(terminal) or 0
        except termios.error as error:
            return -error.args[0]

    return Plan(Call("tcdrain", terminal), 0, builtin)


# Copies within the kernel look for a signal each time that they empty a pipe, if only an inner one.


def sendfile_plan(scene, sink, before=()):
    source, size = scene.file(), scene.size
    call = Call("sendfile", sink, source, 0, size)
    return Plan(call, size, lambda: os.sendfile(sink, source, 0, size), [rewind(source), *before])


def emptied_pipe(scene, size):
    """Both ends of a pipe with room for `size` bytes, and the call that empties it."""
    reader, writer = scene.pipe(2 * size)
    nowhere = scene.open("/dev/null")
    return reader, writer, Call("splice", reader, 0, nowhere, 0, 2 * size, os.SPLICE_F_NONBLOCK)


@kind("copies", 512 * KIB)
def copy_file_range(scene):
    source, sink, size = scene.file(), scene.file(), scene.size
    call = Call("copy_file_range", source, 0, sink, 0, size, 0)
    before = [rewind(source), rewind(sink)]
    return Plan(call, size, lambda: os.copy_file_range(source, sink, size), before)


@kind("copies", 512 * KIB)
def sendfile_to_file(scene):
    sink = scene.file()
    return sendfile_plan(scene, sink, [rewind(sink)])


@kind("copies", 128 * KIB)
def sendfile_to_socket(scene):
    return sendfile_plan(scene, drained_socket(scene, scene.unix_sockets()).fileno())


@kind("copies", 128 * KIB)
def splice_to_socket(scene):
    size = min(scene.size, LARGEST_PIPE // 2)
    reader, writer, empty = emptied_pipe(scene, size)
    sink = drained_socket(scene, scene.unix_sockets()).fileno()
    before = [empty, Call("write", writer, scene.data, size)]
    call = Call("splice", reader, 0, sink, 0, size, 0)
    return Plan(call, size, lambda: os.splice(reader, sink, size), before)


@kind("copies", 512 * KIB)
def splice_from_file(scene):
    source, size = scene.file(), min(scene.size, LARGEST_PIPE // 2)
    _, writer, empty = emptied_pipe(scene, size)
    call = Call("splice", source, 0, writer, 0, size, 0)
    return Plan(call, size, lambda: os.splice(source, writer, size), [empty, rewind(source)])


@kind("copies", 512 * KIB)
def tee(scene):
    size = min(scene.size, LARGEST_PIPE // 2)
    source, filler = scene.pipe(size)
    Call("write", filler, scene.data, size).require()
    _, sink, empty = emptied_pipe(scene, size)
    return Plan(Call("tee", source, sink, size, 0), size, before=[empty])


@kind("copies", 512 * KIB)
def vmsplice(scene):
    size = min(scene.size, LARGEST_PIPE // 2)
    _, sink, empty = emptied_pipe(scene, size)
    return Plan(Call("vmsplice", sink, iovec(buffer(size)), 1, 0), size, before=[empty])


# A socket call with a timeout fails with EINTR, where one without would be restarted. These
# timeouts are rounded up to the kernel's tick, so accept and connect take milliseconds.


def unix_listener(scene):
    listener = scene.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(os.path.join(os.path.relpath(scene.folder()), "socket"))
    listener.listen(0)
    return listener


@kind("timeouts")
def accept_timeout(scene):
    listener = unix_listener(scene)
    set_timeout(listener, socket.SO_RCVTIMEO, SHORT_WAIT)
    return Plan(Call("accept", listener.fileno(), 0, 0), -errno.EAGAIN, listener.accept)


@kind("timeouts")
def connect_timeout(scene):
    path = unix_listener(scene).getsockname()
    first, second = (scene.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(2))
    first.connect(path)  # This fills the listener's queue.
    set_timeout(second, socket.SO_SNDTIMEO, SHORT_WAIT)
    address = buffer(struct.pack("H", socket.AF_UNIX) + os.fsencode(path))
    call = Call("connect", second.fileno(), address, len(address))
    return Plan(call, -errno.EAGAIN, lambda: -second.connect_ex(path))


@kind("timeouts")
def recv_timeout(scene):
    near, far = scene.unix_sockets()
    set_timeout(near, socket.SO_RCVTIMEO, LONG_WAIT)
    scene.peer(Call("write", far.fileno(), scene.data, 1), short_sleep())
    return Plan(Call("recv", near.fileno(), scene.data, 1, 0), 1, lambda: len(near.recv(1)))


@kind("timeouts")
def send_timeout(scene):
    end = drained_socket(scene, scene.unix_sockets())
    set_timeout(end, socket.SO_SNDTIMEO, LONG_WAIT)
    return send_plan(scene, end)


# These waits fail with EINTR even if no signal handler runs.


@kind("waits")
def epoll_wait(scene):
    # A timer ends the wait, because the call's own timeout is at least a millisecond.
    timer = scene.own(Call("timerfd_create", time.CLOCK_MONOTONIC, 0).require())
    start = Call("timerfd_settime", timer, 0, structure("4l", 0, 0, 0, 2000 * SHORT_WAIT), 0)
    poller = scene.enter_context(select.epoll())
    poller.register(timer, select.EPOLLIN)
    call = Call("epoll_wait", poller.fileno(), scene.data, 1, LONG_WAIT // 1000)
    return Plan(call, 1, lambda: len(poller.poll()), [start])


@kind("waits")
def sigtimedwait(scene):
    def builtin():
        return signal.sigtimedwait([], SHORT_WAIT / 1e6) or -errno.EAGAIN

    no_signals = buffer(128)
    return Plan(Call("sigtimedwait", no_signals, 0, timespec(SHORT_WAIT)), -errno.EAGAIN, builtin)


def semaphore(scene):
    identifier = optional(Call("semget", IPC_PRIVATE, 1, 0o600))
    scene.callback(Call("semctl", identifier, 0, IPC_RMID).require)
    return identifier


def semaphore_change(amount):
    return structure("Hhh", 0, amount, 0)


@kind("waits")
def semop(scene):
    identifier = semaphore(scene)
    scene.peer(Call("semop", identifier, semaphore_change(+1), 1), short_sleep())
    return Plan(Call("semop", identifier, semaphore_change(-1), 1), 0)


@kind("waits")
def semtimedop(scene):
    call = Call("semtimedop", semaphore(scene), semaphore_change(-1), 1, timespec(SHORT_WAIT))
    return Plan(call, -errno.EAGAIN)


@kind("waits")
def io_getevents(scene):
    handle = ctypes.c_long(0)
    optional(Call("syscall", extension.SYS_io_setup, 1, handle))
    scene.callback(Call("syscall", extension.SYS_io_destroy, handle.value).require)
    arguments = handle.value, 1, 1, scene.data, timespec(SHORT_WAIT)
    return Plan(Call("syscall", extension.SYS_io_getevents, *arguments), 0)


@kind("waits")
def io_uring_enter(scene):
    ring = scene.own(optional(Call("syscall", extension.SYS_io_uring_setup, 1, buffer(120))))
    timeout = structure("QIIP", 0, 0, 0, timespec(SHORT_WAIT))
    flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG
    return Plan(Call("wait_for_ring", ring, flags, timeout, 24), -errno.ETIME)


# The kernel restarts these waits, so the program should see nothing.


@kind("restarted")
def nanosleep(scene):
    return Plan(short_sleep(), 0, lambda: time.sleep(SHORT_WAIT / 1e6) or 0)


@kind("restarted")
def ppoll(scene):
    return Plan(Call("ppoll", 0, 0, timespec(SHORT_WAIT), 0), 0)


@kind("restarted")
def pselect(scene):
    call = Call("pselect", 0, 0, 0, 0, timespec(SHORT_WAIT), 0)
    return Plan(call, 0, lambda: len(select.select([], [], [], SHORT_WAIT / 1e6)[0]))


@kind("restarted")
def futex(scene):
    call = Call("syscall", extension.SYS_futex, buffer(4), FUTEX_WAIT, 0, timespec(SHORT_WAIT))
    return Plan(call, -errno.ETIMEDOUT)


def message_queue_calls(scene):
    """The calls that send and receive a message of 4 KiB on a new System V queue."""
    queue = optional(Call("msgget", IPC_PRIVATE, 0o600))
    scene.callback(Call("msgctl", queue, IPC_RMID, 0).require)
    message = structure(f"l{4 * KIB}x", 1)
    return Call("msgsnd", queue, message, 4 * KIB, 0), Call("msgrcv", queue, message, 4 * KIB, 0, 0)


def posix_queue_calls(scene):
    """The calls that send and receive a message of one byte on a new POSIX queue."""
    name = buffer(b"/pysample-test-%d" % os.getpid())
    room_for_one = structure("8l", 0, 1, 1, 0, 0, 0, 0, 0)
    flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
    queue = scene.own(optional(Call("mq_open", name, flags, 0o600, room_for_one)))
    Call("mq_unlink", name).require()
    return Call("mq_send", queue, scene.data, 1, 0), Call("mq_receive", queue, scene.data, 1, 0)


@kind("restarted")
def msgsnd(scene):
    send, receive = message_queue_calls(scene)
    scene.peer(receive, short_sleep())
    return Plan(send, 0)


@kind("restarted")
def msgrcv(scene):
    send, receive = message_queue_calls(scene)
    scene.peer(send, short_sleep())
    return Plan(receive, 4 * KIB)


@kind("restarted")
def mq_send(scene):
    send, receive = posix_queue_calls(scene)
    scene.peer(receive, short_sleep())
    return Plan(send, 0)


@kind("restarted")
def mq_receive(scene):
    send, receive = posix_queue_calls(scene)
    scene.peer(send, short_sleep())
    return Plan(receive, 1)


@kind("restarted")
def flock(scene):
    ours = scene.file()
    theirs = scene.open(f"/proc/self/fd/{ours}")
    lock, unlock = fcntl.LOCK_EX, fcntl.LOCK_UN
    scene.peer(Call("flock", theirs, lock), short_sleep(), Call("flock", theirs, unlock))
    before = [Call("flock", ours, unlock), short_sleep()]
    return Plan(Call("flock", ours, lock), 0, lambda: fcntl.flock(ours, lock) or 0, before)


@kind("restarted")
def fcntl_lock(scene):
    file = scene.file()
    lock, unlock = Call("lockf", file, os.F_LOCK, 0), Call("lockf", file, os.F_ULOCK, 0)
    scene.peer(lock, short_sleep(), unlock)
    return Plan(lock, 0, lambda: os.lockf(file, os.F_LOCK, 0) or 0, [unlock, short_sleep()])


# Of the calls on files, most give way only to a fatal signal, but listing a folder does to any.


@kind("files")
def getdents64(scene):
    folder, files = scene.folder(), 300
    for number in range(files):
        os.mknod(f"{folder}/{number}")
    descriptor = scene.open(folder, os.O_RDONLY)
    # The entry for a name of up to four bytes takes 24, and there are also "." and "..".
    size = 24 * (files + 2)
    call = Call("getdents64", descriptor, buffer(2 * size), 2 * size)
    return Plan(call, size, before=[rewind(descriptor)])


@kind("files", 256 * KIB)
def tmpfs_fallocate(scene):
    file, size = scene.own(os.memfd_create("fallocate")), scene.size
    call, before = Call("fallocate", file, 0, 0, size), [Call("ftruncate", file, 0)]
    return Plan(call, 0, lambda: os.posix_fallocate(file, 0, size) or 0, before)


@kind("files", MIB)
def file_read(scene):
    file = scene.file()
    return replace(read_plan(scene, file), before=[rewind(file)])


@kind("files", 512 * KIB)
def file_write(scene):
    file = scene.file()
    return replace(write_plan(scene, file), before=[rewind(file)])


@kind("files", MIB)
def file_pread(scene):
    file, size = scene.file(), scene.size
    call = Call("pread", file, scene.data, size, 0)
    return Plan(call, size, lambda: len(os.pread(file, size, 0)))


@kind("files", 512 * KIB)
def file_pwrite(scene):
    file, data, size = scene.file(), scene.data, scene.size
    return Plan(Call("pwrite", file, data, size, 0), size, lambda: os.pwrite(file, data, 0))


# Calls on memory give way only to a fatal signal, and the kernel restarts a fork.


def fresh_pages(size):
    """Anonymous memory, and the call that takes its pages away again."""
    pages = (ctypes.c_char * size).from_buffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE))
    return pages, Call("madvise", pages, size, mmap.MADV_DONTNEED)


@kind("memory", 512 * KIB)
def process_vm_readv(scene):
    source, sink = iovec(scene.data), iovec(buffer(scene.size))
    return Plan(Call("process_vm_readv", os.getpid(), sink, 1, source, 1, 0), scene.size)


@kind("memory")
def mlock(scene):
    size = min(scene.size, 64 * KIB)  # Some systems let an ordinary user lock no more.
    pages, discard = fresh_pages(size)
    return Plan(Call("mlock", pages, size), 0, before=[Call("munlock", pages, size), discard])


@kind("memory", 256 * KIB)
def madvise_populate(scene):
    pages, discard = fresh_pages(scene.size)
    call = Call("madvise", pages, scene.size, MADV_POPULATE_WRITE)
    optional(call)
    return Plan(call, 0, before=[discard])


@kind("memory")
def fork(scene):
    def builtin():
        return os.waitpid(os.fork() or os._exit(0), 0)[1]

    return Plan(Call("fork_and_wait"), 0, builtin)
