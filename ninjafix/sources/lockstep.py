"""Code that counts on the lanes of a warp running in step, as they did before capability 7.0."""

from __future__ import annotations

import re

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of, quote_line

FIRST_WITHOUT_LOCKSTEP = 70

# `s[t] += s[t + 16];`, with no barrier after it.
_EXCHANGE = re.compile(
    r"\b(\w+)\[([^\];]+)\]\s*[-+*|&^]?=(?!=)[^;]*\b\1\[\s*\2\s*[-+^][^;]*;(?![^;]*(?i:sync|barrier))"
)
_HINT = re.compile(
    r"\bvolatile\b(?!\s*(?:goto\s*)?\()|\b__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)\s*\("
)
_SHARED = re.compile(r"__shared__")
_WARP = re.compile(r"(?i)warp|\blane")


def unguarded_exchange(unit: Unit) -> str:
    """Return a line where a lane reads another's shared memory with no barrier, or ""."""
    if not _first(unit, _SHARED):
        return ""
    return _first(unit, _EXCHANGE, unless="__syncwarp", given="volatile|__shared__")


def lockstep_hint(unit: Unit) -> str:
    """Return a line that, in code for GPUs before 7.0, may count on lockstep, or ""."""
    return (
        _first(unit, _HINT, given="__global__|__device__")
        or _first(unit, _WARP, unless="__syncwarp", given="__shared__")
        or _first(unit, _SHARED, unless="sync")
    )


def _first(unit: Unit, pattern: re.Pattern[str], unless: str = "", given: str = "") -> str:
    """Search the files that match `given` and do not hold `unless`."""
    for file in unit.own_files():
        code = code_of(file)
        if (unless and unless in code) or not re.search(given, code):
            continue
        match = pattern.search(code)
        if match:
            return quote_line(file, code.count("\n", 0, match.start()) + 1)
    return ""
