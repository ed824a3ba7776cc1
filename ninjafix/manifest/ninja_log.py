"""Reading and writing ninja's `.ninja_log` and `.ninja_deps`."""

from __future__ import annotations

import contextlib
import re
import struct
from pathlib import Path
from typing import Dict, Mapping, NamedTuple, Sequence, TypeVar

from ninjafix.system.files import read_or_empty, write_file
from ninjafix.system.platform import ninja_path
from ninjafix.system.text import decode, encode

T = TypeVar("T")

NINJA_FILES = (".ninja_log", ".ninja_deps")

_HEADER = re.compile(r"# ninja log v(\d{1,4})\r?\n")
_ENTRY = re.compile(r"(\d{1,20}\t\d{1,20})\t(-?\d{1,20})\t([^\t\n]+)\t([0-9a-f]{1,16})\r?")
_DEPS_HEADER = b"# ninjadeps\n\x04\0\0\0"
_LIST_OF_HEADERS = 1 << 31


class Entry(NamedTuple):
    times: str  # when the command started and ended
    mtime: int
    command_hash: int


class _ByOutput(Dict[str, T]):
    """Its keys are as ninja logs them, and `get` takes an output as a manifest names it."""

    def get(self, output: str) -> T | None:  # type: ignore[override]
        return super().get(ninja_path(output))


class NinjaLog:
    def __init__(self, directory: Path) -> None:
        self.path = directory / ".ninja_log"
        text = decode(read_or_empty(self.path))
        header = _HEADER.match(text)
        self.version = int(header[1]) if header else None
        self._lines = text.split("\n")[:-1] if header else []
        self.entries = _ByOutput(
            (match[3], Entry(match[1], int(match[2]), int(match[4], 16)))
            for match in map(_ENTRY.fullmatch, self._lines)
            if match
        )

    def update(self, changes: Mapping[str, Entry | None]) -> None:
        """Replace or drop the entries of some outputs. All other lines stay."""
        changes = {ninja_path(o): new for o, new in changes.items() if self.entries.get(o) != new}
        if not changes or self.version is None:
            return
        matches = map(_ENTRY.fullmatch, self._lines)
        lines = [line for line, m in zip(self._lines, matches) if not (m and m[3] in changes)]
        for output, entry in changes.items():
            self.entries.pop(output, None)
            if entry:
                self.entries[output] = entry
                lines.append(f"{entry.times}\t{entry.mtime}\t{output}\t{entry.command_hash:x}")
        write_file(self.path, encode("\n".join(lines) + "\n"))
        self._lines = lines


class Recorded(NamedTuple):
    mtime: int  # of the output, when ninja wrote this
    headers: Sequence[int]  # indices of paths


class Dependencies(NamedTuple):
    paths: list[bytes]  # padded with NULs, as in the file
    outputs: _ByOutput[Recorded]


def read_dependencies(directory: Path) -> Dependencies:
    """Read the headers of each output. Like ninja, stop at the first damaged record."""
    data = read_or_empty(directory / ".ninja_deps")
    paths, outputs = found = Dependencies([], _ByOutput())
    if not data.startswith(_DEPS_HEADER):
        return found
    # Each record is its size and then whole words. A torch extension has thousands of them.
    words = memoryview(data)[: len(data) & ~3].cast("I")
    end = len(_DEPS_HEADER)
    with contextlib.suppress(IndexError, ValueError):
        while True:
            size = words[end >> 2]
            start = end + 4
            if size < _LIST_OF_HEADERS:
                paths.append(data[start : end + size])  # without its last word, a checksum
                end = start + size
                continue
            end = start + size - _LIST_OF_HEADERS
            output, low, high, *headers = words[start >> 2 : end >> 2].tolist()
            if end > len(data) or max(headers, default=0) >= len(paths):
                break
            outputs[decode_path(paths[output])] = Recorded(low | high << 32, headers)
    return found


def add_dependencies(directory: Path, more: Mapping[str, Sequence[str]]) -> None:
    """Add files to the header lists of outputs that already have one."""
    paths, outputs = read_dependencies(directory)
    ids = {decode_path(path): index for index, path in enumerate(paths)}
    records = []
    count = len(paths)
    more = {ninja_path(output): list(map(ninja_path, files)) for output, files in more.items()}
    for output in filter(outputs.__contains__, more):
        mtime, headers = outputs[output]
        for path in (path for path in more[output] if path not in ids):
            name = encode(path) + b"\0" * (-len(encode(path)) % 4)
            records.append(struct.pack(f"<I{len(name)}si", len(name) + 4, name, ~count))
            ids[path] = count
            count += 1
        added = sorted({ids[path] for path in more[output]} - set(headers))
        if added:  # a later record replaces an earlier one
            numbers = [*headers, *added]
            size = 4 * (3 + len(numbers))
            layout = f"<IIQ{len(numbers)}I"
            records.append(
                struct.pack(layout, size | _LIST_OF_HEADERS, ids[output], mtime, *numbers)
            )
    if records:
        file = directory / ".ninja_deps"
        write_file(file, read_or_empty(file) + b"".join(records))


def decode_path(path: bytes) -> str:
    return decode(path.rstrip(b"\0"))
