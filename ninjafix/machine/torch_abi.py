"""Whether a binary was built for this torch's structs, even though all its symbols resolve.

torch's inline code reads them directly, and they change with each minor version.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ninjafix.machine.binaries import constants, undefined_symbols
from ninjafix.machine.torch import Torch
from ninjafix.system.cache import cached_on_disk, memoize
from ninjafix.system.files import read_text
from ninjafix.system.text import decode

# The stable ABI has C functions alone. The second form is MSVC's.
_CXX_SYMBOL = re.compile(
    r"_Z(T[VIS])?NK?(3c10|2at|5torch|6caffe2)|_ZN8pybind116detail11type_casterIN(2at|3c10)"
    r"|\?.*@(c10|at|torch|caffe2)@@"
)
_END_OF_ASSERTION = b", please report a bug to PyTorch"
_PLACE = re.compile(rb'include[/\\]+((?:c10|ATen|torch[/\\]+csrc)[\w/\\.+-]+)":(\d+)$')
_LONGEST_STATEMENT = 15  # lines


class Assertions(NamedTuple):
    """torch's inline assertions hold their header's name and line."""

    matching: int
    evidence: str  # of another torch


def uses_cxx_abi(binary: Path) -> bool:
    return any(map(_CXX_SYMBOL.match, undefined_symbols(binary)))


def compare_assertions(binary: Path, torch: Torch) -> Assertions:
    files: list[str | Path] = [binary, torch.version_file, *torch.libraries[:1]]
    return Assertions(*cached_on_disk("assertions", files, lambda: _compare(binary, torch)))


def _compare(binary: Path, torch: Torch) -> Assertions:
    if not os.path.isfile(f"{torch.include_dir}/c10/core/TensorImpl.h"):
        return Assertions(0, "")
    places = sorted(_places(binary))
    moved = [(name, line) for name, line in places if not _has_macro_at(torch, name, line)]
    in_c10 = [place for place in moved if place[0].startswith("c10/")]
    if not (in_c10 or len(moved) > 1):  # a patch release may move one, too
        return Assertions(len(places) - len(moved), "")
    name, line = (in_c10 or moved)[0]
    return Assertions(0, f"It has an assertion from {name}:{line}, where this torch has none.")


def _places(binary: Path) -> set[tuple[str, int]]:
    found = set()
    for piece in constants(binary):
        for before in piece.split(_END_OF_ASSERTION)[:-1]:
            place = _PLACE.search(before[-300:])
            if place:
                found.add((re.sub(r"[/\\]+", "/", decode(place[1])), int(place[2])))
    return found


def _has_macro_at(torch: Torch, header: str, number: int) -> bool:
    """Compilers name the first or the last line of a call, which may be of an outer macro."""
    lines = _lines(f"{torch.include_dir}/{header}")[:number]
    if len(lines) != number:
        return False
    statement = lines[-1:]
    for line in reversed(lines[-_LONGEST_STATEMENT:-1]):
        if not line.strip() or line.rstrip().endswith((";", "{", "}")):
            break
        statement.append(line)
    return any(re.match(r"[^/#]*\b[A-Z][A-Z\d]*_[A-Z\d_]+\(", line) for line in statement)


@memoize
def _lines(path: str) -> list[str]:
    return read_text(path).split("\n")
