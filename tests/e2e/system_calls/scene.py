"""The files, sockets and peer processes that one kind of call needs."""

import contextlib
import fcntl
import os
import signal
import socket
import struct
import tempfile
import tty

from call import Call, buffer

PR_SET_PDEATHSIG = 1


class Scene(contextlib.ExitStack):
    """Whatever a method makes is closed, removed or killed when the scene ends."""

    def __init__(self, size):
        super().__init__()
        self.size = size
        self.data = buffer(size)

    def own(self, descriptor):
        self.callback(os.close, descriptor)
        return descriptor

    def open(self, path, flags=os.O_RDWR):
        return self.own(os.open(path, flags))

    def folder(self):
        return self.enter_context(tempfile.TemporaryDirectory(dir="."))

    def file(self):
        """A regular file that holds `size` bytes."""
        file = self.enter_context(tempfile.TemporaryFile(dir="."))  # noqa: SIM115
        file.write(self.data)
        file.flush()
        return file.fileno()

    def pipe(self, capacity):
        reader, writer = map(self.own, os.pipe())
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, capacity)
        return reader, writer

    def terminal(self):
        """The controlling end and the program's end of a pseudo-terminal in raw mode."""
        controller, terminal = map(self.own, os.openpty())
        tty.setraw(terminal)
        return controller, terminal

    def unix_sockets(self, socket_type=socket.SOCK_STREAM):
        """A pair whose buffers are too small for `size` bytes, so that a sender has to wait."""
        pair = [self.enter_context(end) for end in socket.socketpair(type=socket_type)]
        for end in pair:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, min(self.size // 4, 1 << 16))
        return pair

    def tcp_sockets(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            near = self.enter_context(socket.create_connection(listener.getsockname()))
            far = self.enter_context(listener.accept()[0])
        for end in near, far:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return near, far

    def peer(self, *calls):
        """Starts a process that makes these calls over and over."""
        pid = os.fork()
        if pid == 0:
            try:
                Call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL).require()
                while True:
                    for call in calls:
                        call.make()
            finally:
                os._exit(1)
        self.callback(os.waitpid, pid, 0)
        self.callback(os.kill, pid, signal.SIGKILL)

    def drain(self, descriptor):
        """Starts a peer that reads in pieces, so that it is slower than the writer."""
        piece = buffer(min(self.size // 4, 1 << 16))
        self.peer(Call("read", descriptor, piece, len(piece)))

    def feed(self, descriptor):
        """Starts a peer that writes in pieces, so that it is slower than the reader."""
        piece = buffer(min(self.size // 4, 1 << 16))
        self.peer(Call("write", descriptor, piece, len(piece)))


def set_timeout(end, option, microseconds):
    """Sets the kernel's own timeout. Python's settimeout would use poll instead."""
    end.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", *divmod(microseconds, 10**6)))
