"""Code that counts on the lanes of a warp running in step, as they did before capability 7.0."""

from __future__ import annotations

import re
from typing import Iterator

from ninjafix.sources.functions import partners, plain_code
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of, quote_match

FIRST_WITHOUT_LOCKSTEP = 70

# `s[t] += s[t + 16];`, with no barrier after it.
_EXCHANGE = re.compile(
    r"\b(\w+)\[([^\];]+)\]\s*[-+*|&^]?=(?!=)[^;]*\b\1\[\s*\2\s*[-+^][^;]*;(?![^;]*(?i:sync|barrier))"
)
_BARRIER = re.compile(r"(?i)syncthreads|barrier|\bsync\b|sync\w*\s*\(\s*\)")
_LOOP = re.compile(r"\b(?:for|while)\s*\(|\bdo\s*\{")
_STATEMENT_END = re.compile(r"[;{]")
_HINT = re.compile(
    r"\bvolatile\b(?!\s*(?:goto\s*)?\()|\b__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)\s*\("
)
_SHARED = re.compile(r"__shared__")
_WARP = re.compile(r"(?i)warp|\blane")


def unguarded_exchange(unit: Unit) -> str:
    """Return a line where a lane reads another's shared memory with no barrier, or ""."""
    if not _first(unit, _SHARED):
        return ""
    for file in unit.own_files():
        code = code_of(file)
        if "__syncwarp" in code or not re.search("volatile|__shared__", code):
            continue
        for match in _EXCHANGE.finditer(code):
            if not _loop_synchronises(file, match):
                return quote_match(file, match)
    return ""


def lockstep_hint(unit: Unit) -> str:
    """Return a line that, in code for GPUs before 7.0, may count on lockstep, or ""."""
    return (
        _first(unit, _HINT, given="__global__|__device__")
        or _first(unit, _WARP, unless="__syncwarp", given="__shared__")
        or _first(unit, _SHARED, unless="sync")
    )


def _loop_synchronises(file: str, exchange: re.Match[str]) -> bool:
    """Whether, going round the innermost loop, a barrier comes before the next exchange."""
    around = [body for body in _loop_bodies(file) if body[0] <= exchange.start() < body[1]]
    if not around:
        return False
    code = code_of(file)
    start, end = max(around)
    onward = code[exchange.end() : end] + code[start : exchange.start()]
    barrier = _BARRIER.search(onward)
    if not barrier:
        return False
    between = _EXCHANGE.finditer(onward[: barrier.start()])
    return all(other[1] != exchange[1] for other in between)  # other arrays do not matter


def _loop_bodies(file: str) -> Iterator[tuple[int, int]]:
    code = plain_code(file)
    partner = partners(code)
    for loop in _LOOP.finditer(code):
        bracket = loop.end() - 1
        start = partner.get(bracket, bracket) if code[bracket] == "(" else bracket
        end = _STATEMENT_END.search(code, start)
        if end:
            yield start, partner.get(end.start(), end.end())


def _first(unit: Unit, pattern: re.Pattern[str], unless: str = "", given: str = "") -> str:
    """Search the files that match `given` and do not hold `unless`."""
    for file in unit.own_files():
        code = code_of(file)
        if (unless and unless in code) or not re.search(given, code):
            continue
        match = pattern.search(code)
        if match:
            return quote_match(file, match)
    return ""
