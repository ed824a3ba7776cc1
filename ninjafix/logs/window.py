"""A part of a log, with a copy that has all spacing removed.

Pasting can break or join lines anywhere, so only the order of the other characters is reliable.
Signatures are matched against the dense copy. The original text gives the line to show and the ends
of words.
"""

from __future__ import annotations

import re
from array import array
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import Iterable, Iterator, Sequence

from ninjafix.logs.signature import END

REACH = 2048  # no match extends further than this from its literal part
_BLOCK = 256
_SPACING = " \n>|"  # quoting and table borders break a message as spaces do
_LONG_SPACING = re.compile(r"[ \n>|]{64,}")
_ODD = re.compile("[‘’‚‛“”„«»‹›「」´\ufffd\uff01-\uff5e\u2010-\u2015\u2212İ]")


def fold(text: str) -> str:
    """Normalise quotes and punctuation to ASCII, without moving any character."""
    text = text.replace('"', "'").replace("`", "'")
    if not text.isascii():
        for odd in set(_ODD.findall(text)):
            text = text.replace(odd, _plain(odd))
    return text


def _plain(odd: str) -> str:
    if "\uff01" <= odd <= "\uff5e":
        return fold(chr(ord(odd) - 0xFEE0))
    if "\u2010" <= odd <= "\u2015" or odd == "\u2212":
        return "-"
    return "I" if odd == "İ" else "'"  # İ alone grows when lower-cased


def squeeze(text: str) -> str:
    for spacing in _SPACING:
        text = text.replace(spacing, "")
    return text


def _words(text: str) -> Sequence[int]:
    """Cut a text into words of four characters. They rule out most literals cheaply."""
    data = text.encode("ascii", "replace")
    return array("I", data[: len(data) // 4 * 4])


@lru_cache(maxsize=None)
def _alignments(literal: str) -> list[Sequence[int]]:
    """A text that contains the literal has all the words of one of these sets."""
    return [_words(literal[start:]) for start in range(4)]


class Window:
    def __init__(self, text: str) -> None:
        self.text = text
        self.folded = fold(text)
        blocks = [squeeze(self.folded[at : at + _BLOCK]) for at in range(0, len(text), _BLOCK)]
        self._starts = [0, *accumulate(map(len, blocks))]
        self.dense = "".join(blocks)
        self._lower = self.dense.lower()
        self._words = frozenset(_words(self._lower))
        self._found: dict[str, list[int]] = {}
        self.owned = range(len(self.dense))  # the rest is context, shared with the neighbours

    def find(self, literal: str) -> list[int]:
        """Return every position of a lower-case literal in `dense`, ignoring case."""
        if literal not in self._found:
            places = self._found[literal] = []
            is_short = len(self._lower) < REACH  # then searching is cheaper than the filter
            may_occur = is_short or any(map(self._words.issuperset, _alignments(literal)))
            at = self._lower.find(literal) if may_occur else -1
            while at >= 0:
                places.append(at)
                at = self._lower.find(literal, at + len(literal))
        return self._found[literal]

    def place(self, index: int) -> int:
        """Return the position in `text` of the character `dense[index]`."""
        block = bisect_right(self._starts, index) - 1
        at = block * _BLOCK
        wanted = index - self._starts[block] + 1
        while wanted and at < len(self.folded):
            end = at + wanted
            wanted -= len(squeeze(self.folded[at:end]))
            at = end
        return at - 1

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self.place(start), self.place(end - 1) + 1


def windows(pieces: Iterable[str]) -> Iterator[Window]:
    """Yield overlapping windows. Each character is in the `owned` range of exactly one."""
    text = ""
    done = 0
    for piece in pieces:
        text += piece
        if len(text) < 16 * REACH:
            continue
        window = Window(text)
        stop = max(len(window.dense) - REACH, done)
        window.owned = range(done, stop)
        yield window
        keep = max(stop - REACH, 0)
        text = _LONG_SPACING.sub("\n", text[window.place(keep) if keep else 0 :])
        done = stop - keep
    window = Window(text + END)
    window.owned = range(done, len(window.dense))
    yield window
