"""usage: fuse_server.py MOUNT_POINT STORE

A file system of one folder, which can be slow on request. It keeps its files in the folder STORE.
Run it in a mount namespace of its own. It ends with its standard input, which fails all requests.

It prints "mounted", and then reads these commands, each of which it prints once it is in force:

hold TEXT   Leave the creation of a file with this in its name unanswered, and then print "holding".
hang        Read no more requests. The kernel lets a process be killed while it waits for one that
            was not read, as it does on NFS, but not while it waits for one that was.
release     Undo both.

The structures are those of <linux/fuse.h>.
"""

import contextlib
import ctypes
import errno
import os
import select
import struct
import sys

LOOKUP, FORGET, GETATTR, SETATTR, UNLINK, RENAME, OPEN, READ, WRITE = 1, 2, 3, 4, 10, 12, 14, 15, 16
RELEASE, FSYNC, INIT, CREATE, INTERRUPT, BATCH_FORGET = 18, 20, 26, 35, 36, 42
WITHOUT_REPLY = {FORGET, INTERRUPT, BATCH_FORGET}
REQUEST_HEADER = struct.Struct("IIQQ16x")  # length, operation, request id, node
PROTOCOL = 7, 23
ROOT_NODE = 1
FATTR_SIZE = 8
FUSE_BIG_WRITES = 32
LARGEST_WRITE = 1 << 17
# The flag is FOPEN_DIRECT_IO, so that each write waits for the server rather than for a cache.
OPENED = struct.pack("QII", 0, 1, 0)
# The kernel locks the folder while it creates a file. It can still find the names that it knows.
NAME_LIFETIME = 3600


def names_in(body):
    return body.split(b"\0")[:-1]


class Files:
    """Answers requests from the files in the current folder. A node is known by its inode."""

    def __init__(self):
        self.descriptors = {ROOT_NODE: os.open(".", os.O_RDONLY)}
        self.operations = {
            INIT: self.init,
            LOOKUP: lambda node, body: self.entry(names_in(body)[0]),
            CREATE: self.create,
            GETATTR: self.get_attributes,
            SETATTR: self.set_attributes,
            OPEN: lambda node, body: OPENED,
            READ: self.read,
            WRITE: self.write,
            UNLINK: lambda node, body: os.unlink(names_in(body)[0]),
            RENAME: lambda node, body: os.rename(*names_in(body[8:])),
            RELEASE: lambda node, body: None,
            FSYNC: lambda node, body: None,
        }

    def answer(self, operation, node, body):
        """Gives the errno and the body of the reply."""
        if operation not in self.operations:
            return errno.ENOSYS, b""
        try:
            return 0, self.operations[operation](node, body) or b""
        except OSError as error:
            return error.errno, b""

    def init(self, node, body):
        return struct.pack("4I2H2I36x", *PROTOCOL, 0, FUSE_BIG_WRITES, 0, 0, LARGEST_WRITE, 1)

    def attributes(self, node):
        status = os.fstat(self.descriptors[node])
        owner = os.getuid(), os.getgid()
        return struct.pack(
            "2Q44x4I12x", node, status.st_size, status.st_mode, status.st_nlink, *owner
        )

    def entry(self, name, flags=0):
        descriptor = os.open(name, os.O_RDWR | flags, 0o644)
        node = os.fstat(descriptor).st_ino + ROOT_NODE
        if self.descriptors.setdefault(node, descriptor) != descriptor:
            os.close(descriptor)
        return struct.pack("4Q8x", node, 0, NAME_LIFETIME, 0) + self.attributes(node)

    def create(self, node, body):
        return self.entry(names_in(body[16:])[0], os.O_CREAT) + OPENED

    def get_attributes(self, node, body):
        return bytes(16) + self.attributes(node)

    def set_attributes(self, node, body):
        chosen, size = struct.unpack_from("I12xQ", body)
        if chosen & FATTR_SIZE:
            os.ftruncate(self.descriptors[node], size)
        return self.get_attributes(node, body)

    def read(self, node, body):
        offset, size = struct.unpack_from("8xQI", body)
        return os.pread(self.descriptors[node], size, offset)

    def write(self, node, body):
        offset, size = struct.unpack_from("8xQI", body)
        return struct.pack("I4x", os.pwrite(self.descriptors[node], body[40 : 40 + size], offset))


class Server:
    def __init__(self, device):
        self.device = device
        self.files = Files()
        self.hung = False
        self.text_to_hold = None
        self.held = []

    def reply(self, request, operation, node, body):
        error, result = self.files.answer(operation, node, body)
        # The request is gone if its process was killed meanwhile.
        with contextlib.suppress(FileNotFoundError):
            os.write(self.device, struct.pack("IiQ", 16 + len(result), -error, request) + result)

    def take_request(self):
        try:
            message = os.read(self.device, 2 * LARGEST_WRITE)
        except BlockingIOError:
            return
        _, operation, request, node = REQUEST_HEADER.unpack_from(message)
        body = message[REQUEST_HEADER.size :]
        if operation == CREATE and self.text_to_hold and self.text_to_hold in body[16:]:
            self.held.append((request, operation, node, body))
            print("holding", flush=True)
        elif operation not in WITHOUT_REPLY:
            self.reply(request, operation, node, body)

    def obey(self, command):
        match command.split():
            case [b"hold", text]:
                self.text_to_hold = text
            case [b"hang"]:
                self.hung = True
            case [b"release"]:
                self.hung, self.text_to_hold = False, None
                while self.held:
                    self.reply(*self.held.pop())
            case _:
                sys.exit(f"unknown command: {command}")
        print(command.decode().strip(), flush=True)

    def serve(self):
        while True:
            sources = [sys.stdin] if self.hung else [sys.stdin, self.device]
            if sys.stdin not in select.select(sources, [], [])[0]:
                self.take_request()
            elif command := sys.stdin.buffer.raw.readline():
                self.obey(command)
            else:
                return


def mount(point):
    device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
    options = f"fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"slow", os.fsencode(point), b"fuse", ctypes.c_ulong(0), options.encode()) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), point)
    return device


if __name__ == "__main__":
    mount_point, store = sys.argv[1:]
    fuse_device = mount(mount_point)
    os.chdir(store)
    print("mounted", flush=True)
    Server(fuse_device).serve()
