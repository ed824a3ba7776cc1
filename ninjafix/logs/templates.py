"""Find a signature's template in a window."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache
from typing import Iterator, NamedTuple

from ninjafix.logs.signature import expanded
from ninjafix.logs.window import REACH, Window, fold, squeeze
from ninjafix.system.cache import data_beside

_SLOT = re.compile(r"(<\w*(?:=[^>]*)?>|')")


class Match(NamedTuple):
    """Positions in a window's dense text."""

    anchor: int
    start: int
    end: int
    facts: dict[str, tuple[int, int]]


class Template:
    """A literal text, which is fast to search for, and patterns for what is on each side."""

    def __init__(self, source: str) -> None:
        self._parts = _SLOT.split(source)
        self._parts[::2] = [squeeze(fold(literal)) for literal in self._parts[::2]]
        self._split = max(range(0, len(self._parts), 2), key=lambda n: len(self._parts[n]))
        self.anchor = self._parts[self._split].lower()
        if not self.anchor:
            raise ValueError(f"a template needs some literal text: {source}")

    @cached_property
    def sides(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        # The left pattern includes the anchor, so that a lookahead can check its case.
        before = _regex(self._parts[: self._split + 1]) + r"\Z"
        after = _regex(["", *self._parts[self._split + 1 :]])
        return re.compile(before, re.ASCII), re.compile(after, re.ASCII)

    def find(self, window: Window, places: list[int]) -> Iterator[Match]:
        last = 0
        for at in places:
            left, right = self.sides
            end = at + len(self.anchor)
            after = right.match(window.dense, end, at + REACH)
            if not after:
                continue
            # Searching backwards is slow, so never search the same text twice.
            start = max(at - _reach(left.pattern), last if last <= at else 0)
            before = left.search(window.dense, start, end)
            last = end
            if before:
                facts = {key: m.span(key) for m in (before, after) for key in m.groupdict()}
                yield Match(at, before.start(), after.end(), facts)


def _regex(parts: list[str]) -> str:
    return "".join(
        _slot(part) if odd % 2 else f"(?iu:{re.escape(part)})" if part else ""
        for odd, part in enumerate(parts)
    )


def _slot(slot: str) -> str:
    if slot == "'":
        return "'{0,4}"  # Markdown drops quotes, and a wrong code page multiplies them
    key, _, shape = slot[1:-1].partition("=")
    return f"(?P<{key}>{expanded(shape) or data_beside(__file__)[key]})" if key else f"(?:{shape})"


@lru_cache(maxsize=None)
def _reach(pattern: str) -> int:
    """Return an upper bound on the length of a match, to limit the search."""
    return min(len(pattern) + sum(map(int, re.findall(r",(\d+)\}", pattern))), REACH)


template = lru_cache(maxsize=None)(Template)
