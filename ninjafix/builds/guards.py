"""Files that replace sealed objects.

After a source edit, the generator compiles that one file with its own flags. Linking the result
with repaired objects could give wrong answers, so these files make that link fail.
"""

from __future__ import annotations

import os
import struct
from pathlib import Path

from ninjafix.system.files import read_or_empty

_MARK = b"/* ninjafix: the real object is in the .ninjafix folder. */\n"
MESSAGE = "ninjafix: a source changed since this build was repaired. Run: ninjafix rebuild"
_SYMBOL = "ninjafix_a_source_changed_run_ninjafix_rebuild"

# For a manifest with a link step. No linker reads it until a source changes.
FAILING = _MARK + f'ASSERT(0, "{MESSAGE}");\n'.encode()


def _object_that_needs(symbol: bytes) -> bytes:
    """Return an x86-64 COFF object whose only content is the address of an undefined symbol."""
    data_at = 60
    relocation_at = 68
    symbols_at = 78
    return b"".join(
        (
            struct.pack("<HHIIIHH", 0x8664, 1, 0, symbols_at, 1, 0, 0),
            struct.pack("<8s8xIII4xH2xI", b".data", 8, data_at, relocation_at, 1, 0xC0400040),
            bytes(8),
            struct.pack("<IIH", 0, 0, 1),  # a 64-bit address of the first symbol
            struct.pack("<4xI8xBB", 4, 2, 0),  # external, and named in the string table
            struct.pack("<I", len(symbol) + 5) + symbol + b"\0",
        )
    )


# MSVC's linker reads no scripts. It prints this symbol's name as unresolved.
FAILING_COFF = _object_that_needs(_SYMBOL.encode())


def all_or_none(real_objects: list[Path]) -> list[bytes]:
    """Return scripts for setuptools, which links on every run.

    Each loads its real object and needs a symbol from the next script, so replacing one breaks the
    link.
    """
    symbols = [f"{_SYMBOL}_{index}_{path.name[:8]}" for index, path in enumerate(real_objects)]
    return [
        _MARK + os.fsencode(f'INPUT("{path}")\nHIDDEN({own} = 1);\nASSERT({other}, "{MESSAGE}");\n')
        for path, own, other in zip(real_objects, symbols, symbols[1:] + symbols[:1])
    ]


def is_guard(path: Path) -> bool:
    return read_or_empty(path, len(FAILING_COFF)).startswith((_MARK, FAILING_COFF))
