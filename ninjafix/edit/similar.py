"""Speeds up large manifests: reuses edits for commands that differ only in -D, -I and paths."""

from __future__ import annotations

import re
from bisect import bisect_right
from itertools import accumulate
from typing import Callable, Tuple

from ninjafix.command.words import Edit

_SETTING = r"-[DI][A-Za-z0-9_/.=-]+"
_STEM = r"(?!-)[A-Za-z0-9_/.+-]+(?=\.(?:cu|cpp|cc|cxx|c|o|d)(?: |\Z))"
# Words that edits to targets, standards and compilers never read. The last -D or -I of a run is
# matched separately, because a single one can be another option's value.
_IGNORED = re.compile(rf"( (?:{_SETTING}(?: {_SETTING})*(?= -[DI])|{_SETTING}(?= |\Z)|{_STEM}))")

_Anchored = Tuple[int, int, int, str]  # the index of a part, and an edit counted from its start


class SimilarCommands:
    def __init__(self, compute: Callable[[str, bool], list[Edit]]) -> None:
        self._compute = compute
        self._known: dict[tuple[object, ...], list[_Anchored]] = {}

    def edits(self, text: str, windows: bool) -> list[Edit]:
        parts = _IGNORED.split(text)  # significant and ignored parts alternate
        starts = [0, *accumulate(map(len, parts))]
        key = (windows, *parts[::2])
        if key in self._known:
            return [(starts[i] + a, starts[i] + b, new) for i, a, b, new in self._known[key]]
        edits = self._compute(text, windows)
        anchored = []
        for start, end, new in edits:
            index = 2 * bisect_right(starts[::2], start) - 2
            if end > starts[index + 1]:
                return edits  # the edit covers an ignored part, so it cannot be reused
            anchored.append((index, start - starts[index], end - starts[index], new))
        self._known[key] = anchored
        return edits
