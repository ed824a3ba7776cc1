"""Comparing what the preprocessor leaves of a project's code for two GPU targets."""

from __future__ import annotations

import os
import re
from itertools import takewhile
from typing import Container, Dict, Iterator, NamedTuple, Tuple

from ninjafix.sources.preprocessor import LITERAL, quote_line
from ninjafix.sources.results import result_lines

Place = Tuple[str, int]  # a file and a line
Lines = Dict[Place, str]  # in the order in which the compiler reads them

_MARKER = re.compile(r'#(?:line)? (\d+) "(.*)"')
_GIVES_UP = re.compile(
    r"printf|assert|trap|abort|brkpt|\(void\)"
    r"|^\s*return\b\s*(?:[\w:]*\()?(?:-?[\d.]+\w*|false|nullptr)?\)?\s*$"
)
_ACTS = re.compile(r"[=(]|\+\+|--|\breturn\b")
_EXITS = re.compile(r"\breturn\b|trap|assert")
_CONSTANT = re.compile(r"\b(?:\d+|true|false)\b")
_KERNEL = re.compile(r"\(_*global_*\)")
_HELPER = re.compile(r"\(_*device_*\)")
_FUNCTION = re.compile(f"{_KERNEL.pattern}|{_HELPER.pattern}")
_SIGNATURE = re.compile(rf"(?:^|(?<=[;{{}}]))[^;{{}}]*?(?:{_FUNCTION.pattern})[^;{{}}]*")


class Gap(NamedTuple):
    """A place where one target has code, and the other may have nothing that stands in for it."""

    line: str  # quoted, with its file and number
    lacks_statements: bool  # otherwise a constant or a whole function differs: nvcc must tell
    lacks_kernel: bool
    results: tuple[Place, ...]  # the lost lines that change a value, if nothing replaces them
    only_redefined: bool  # functions have other definitions, which seem to be real fallbacks


def own_lines(preprocessed: str, directory: str, own_files: Container[str]) -> Lines:
    lines: Lines = {}
    file = ""
    number = 0
    for text in preprocessed.split("\n"):
        marker = _MARKER.match(text)
        if marker:
            file = os.path.normpath(os.path.join(directory, marker[2]))
            number = int(marker[1])
            continue
        if file in own_files and text.strip() and not text.lstrip().startswith("#"):
            lines[file, number] = lines.get((file, number), "") + text.strip()
        number += 1
    return lines


def gaps(reference: Lines, built: Lines) -> list[Gap]:
    """Return where `built` lacks code of `reference`. Fallbacks and whole helpers do not count."""
    shared = {place for place, text in reference.items() if built.get(place) == text}
    before = dict(_runs(reference, shared))
    after = dict(_runs(built, shared))
    found = []
    for anchor in {**before, **after}:
        old = before.get(anchor, {})
        new = after.get(anchor, {})
        old_code = " ".join(old.values())
        new_code = " ".join(new.values())
        lacks_kernel = len(_KERNEL.findall(old_code)) > len(_KERNEL.findall(new_code))
        is_redefined = bool(old and _FUNCTION.search(new_code))  # perhaps as a stub
        if _computes(new_code):
            lacks_statements = False
        elif old:
            lacks_statements = _computes(old_code) and (
                is_redefined or not _HELPER.search(old_code)
            )
        else:
            lacks_statements = bool(_EXITS.search(new_code)) and not _HELPER.search(new_code)
        # A macro on one line can select a branch, as NV_IF_TARGET does.
        is_switched = bool(old.keys() & new.keys()) or _same_but_constants(old_code, new_code)
        may_lack = lacks_kernel or lacks_statements or is_switched
        if may_lack or is_redefined:
            results = _results(old, anchor, built, shared) if lacks_statements else ()
            line = quote_line(*(results[0] if results else next(iter(old or new))))
            found.append(Gap(line, lacks_statements, lacks_kernel, results, not may_lack))
    return found


def _results(lost: Lines, anchor: Place, built: Lines, shared: set[Place]) -> tuple[Place, ...]:
    places = list(built)
    split = places.index(anchor) + 1 if anchor in built else 0
    before, after = (
        list(takewhile(lambda place: not _FUNCTION.search(built[place]), side))
        for side in (reversed(places[:split]), places[split:])
    )
    if _FUNCTION.search(next(iter(lost.values()), "")):  # it is no part of the function before it
        before = []
    if any(_computes(built[place]) for place in before + after if place not in shared):
        return ()  # the fallback may stand elsewhere in the function
    rest = " ".join(built[place] for place in after)
    return tuple(list(lost)[index] for index in result_lines(list(lost.values()), rest))


def _runs(lines: Lines, shared: Container[Place]) -> Iterator[tuple[Place, Lines]]:
    """Yield each run of lines that are not shared, with the shared line before it."""
    anchor = ("", 0)
    run: Lines = {}
    for place, text in lines.items():
        if place not in shared:
            run[place] = text
            continue
        if run:
            yield anchor, run
        anchor = place
        run = {}
    if run:
        yield anchor, run


def _computes(code: str) -> bool:
    without_text = re.sub(LITERAL, lambda m: "trap" if "trap" in m[0] else "", code)
    statements = re.split(r"[;{}]", _SIGNATURE.sub("", without_text))
    return any(_ACTS.search(each) and not _GIVES_UP.search(each) for each in statements)


def _same_but_constants(one: str, other: str) -> bool:
    return _CONSTANT.sub("", one) == _CONSTANT.sub("", other)
