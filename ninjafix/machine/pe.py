"""Reading a Windows library's imports, exports and sections, with pefile."""

from __future__ import annotations

import mmap
from typing import NamedTuple

import pefile

from ninjafix.system.text import decode

# Its defaults cut off the long names of C++ templates, and drop imports after the 8,192nd.
pefile.MAX_IMPORT_NAME_LENGTH = 1 << 14
pefile.MAX_IMPORT_SYMBOLS = 1 << 18

# Indices of the data directories.
_EXPORTS = 0
_IMPORTS = 1


class Pe(NamedTuple):
    processor: int
    sections: dict[str, range]  # by name, of which Windows keeps eight characters
    imports: dict[str, list[str]]  # the names needed from each DLL, whose own is in lower case
    exports: bytes  # NUL-separated names, after some tables


def read_pe(data: bytes | mmap.mmap) -> Pe:
    """Raises ValueError if the file is damaged."""
    try:
        pe = pefile.PE(data=data, fast_load=True)
        pe.parse_data_directories([_IMPORTS])
        table = pe.OPTIONAL_HEADER.DATA_DIRECTORY[_EXPORTS]
        exports = pe.get_data(table.VirtualAddress, table.Size) if table.Size else b""
    except (pefile.PEFormatError, AttributeError) as error:
        raise ValueError(error) from None
    sections = {
        decode(s.Name.rstrip(b"\0")): range(
            s.PointerToRawData, s.PointerToRawData + s.SizeOfRawData
        )
        for s in pe.sections
    }
    if any(span.stop > len(data) for span in sections.values()):
        raise ValueError("truncated")
    imports: dict[str, list[str]] = {}
    for entry in getattr(pe, "DIRECTORY_ENTRY_IMPORT", ()):
        names = (decode(each.name) for each in entry.imports if not each.import_by_ordinal)
        imports.setdefault(decode(entry.dll).lower(), []).extend(names)
    return Pe(pe.FILE_HEADER.Machine, sections, imports, exports)
