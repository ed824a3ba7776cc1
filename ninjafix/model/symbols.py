"""The names of C++ symbols."""

from __future__ import annotations

import re


def names_in(symbol: str) -> list[str]:
    """Return the namespaces and the name in a mangled symbol, or else the symbol itself."""
    start = re.match(r"_Z(N?)[KL]?", symbol)
    names = []
    rest = symbol[start.end() :] if start else ""
    while start and (length := re.match(r"\d{1,3}", rest)):
        end = length.end() + int(length[0])
        names.append(rest[length.end() : end])
        rest = rest[end:] if start[1] else ""
    return names or [symbol]
