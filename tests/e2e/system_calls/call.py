"""A call of a C function with fixed arguments, and the C structures that such calls take."""

import ctypes
import os
import struct

import extension

# This finds the extension's own functions, and those of the C library that it is linked with.
LIBRARY = ctypes.CDLL(extension.__file__, use_errno=True)


def word(value):
    """An integer as it is, and a buffer as its address."""
    return value if isinstance(value, int) else ctypes.addressof(value)


class Call:
    def __init__(self, name, *arguments):
        self.name = name
        self.arguments = arguments  # This keeps the buffers alive.
        self.function = getattr(LIBRARY, name)
        self.words = [ctypes.c_long(word(argument)) for argument in arguments]
        address = ctypes.cast(self.function, ctypes.c_void_p).value
        unused = [0] * (6 - len(arguments))
        self.packed = struct.pack("P6l", address, *map(word, arguments), *unused)

    def make(self):
        """Gives the result, or the negated errno."""
        return extension.call_without_gil(self.packed)

    def require(self):
        """Gives the result, or raises OSError."""
        result = self.make()
        if result < 0:
            raise OSError(-result, f"{self.name}: {os.strerror(-result)}")
        return result


def buffer(size_or_bytes):
    return ctypes.create_string_buffer(size_or_bytes)


def structure(layout, *fields):
    """A C structure, laid out as by the struct module. A field that is a buffer is a pointer."""
    result = buffer(struct.pack(layout, *map(word, fields)))
    result.fields = fields  # This keeps the buffers alive.
    return result


def timespec(microseconds):
    return structure("ll", microseconds // 10**6, microseconds % 10**6 * 1000)


def iovec(data):
    return structure("PN", data, len(data))


def message_headers(data, count=1):
    """An array of mmsghdr, each for the whole of `data`. Its start also serves as one msghdr."""
    return structure("PIPNPNi0PI0P" * count, *[0, 0, iovec(data), 1, 0, 0, 0, 0] * count)
