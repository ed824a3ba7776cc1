"""The two hash functions that ninja uses for commands in its log."""

from __future__ import annotations

import struct
from typing import Callable

from ninjafix.system.text import encode

_MASK = (1 << 64) - 1


def murmur(data: bytes) -> int:
    """MurmurHash64A with ninja's seed: logs v5 and v6."""
    multiplier = 0xC6A4A7935BD1E995
    state = 0xDECAFBADDECAFBAD ^ (len(data) * multiplier & _MASK)
    whole = len(data) & ~7
    for (block,) in struct.iter_unpack("<Q", data[:whole]):
        block = block * multiplier & _MASK
        state = (state ^ ((block ^ block >> 47) * multiplier & _MASK)) * multiplier & _MASK
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * multiplier & _MASK
    state = (state ^ state >> 47) * multiplier & _MASK
    return state ^ state >> 47


def rapid(data: bytes) -> int:
    """rapidhash version 1 with its default seed: log v7."""
    secret = (0x2D358DCCAA6C78A5, 0x8BB84B93962EACC9, 0x4B33A62ED433D4A3)
    size = len(data)

    def read(at: int, width: int = 8) -> int:
        return int.from_bytes(data[at : at + width], "little")

    def mix(a: int, b: int) -> int:
        product = a * b
        return (product ^ product >> 64) & _MASK

    seed = 0xBDD89AA982704029
    seed ^= mix(seed ^ secret[0], secret[1]) ^ size
    if size > 16:
        at = size - size % 48 if size > 48 else 0
        lanes = [seed] * 3
        for index, (a, b) in enumerate(struct.iter_unpack("<QQ", data[:at])):
            lanes[index % 3] = mix(a ^ secret[index % 3], b ^ lanes[index % 3])
        seed = lanes[0] ^ lanes[1] ^ lanes[2]
        if size - at > 16:
            seed = mix(read(at) ^ secret[2], read(at + 8) ^ seed ^ secret[1])
        if size - at > 32:
            seed = mix(read(at + 16) ^ secret[2], read(at + 24) ^ seed)
        first = read(size - 16)
        second = read(size - 8)
    elif size >= 4:
        step = 4 if size >= 8 else 0
        first = read(0, 4) << 32 | read(size - 4, 4)
        second = read(step, 4) << 32 | read(size - 4 - step, 4)
    else:
        first = data[0] << 56 | data[size >> 1] << 32 | data[-1] if data else 0
        second = 0
    product = (first ^ secret[1]) * (second ^ seed)
    return mix(product & _MASK ^ secret[0] ^ size, product >> 64 ^ secret[1])


def matching_hasher(logged: int, command: str) -> Callable[[bytes], int] | None:
    """Return the hash function that gives `logged` for this command, or None.

    The log's version does not tell: ninja 1.11 appends to a newer log without changing its header.
    """
    data = encode(command)
    return next((hasher for hasher in (rapid, murmur) if hasher(data) == logged), None)
