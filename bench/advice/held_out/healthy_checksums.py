"""Computes the checksums of large blocks of data, with zlib but without compressing."""

import hashlib
import random
import zlib

block = random.Random(19).randbytes(4_000_000)
digest, check = hashlib.md5(), 0
for _ in range(130):
    check = zlib.adler32(block, zlib.crc32(block, check))
    digest.update(block)
print(check, digest.hexdigest())
