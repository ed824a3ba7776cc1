"""Flags that a command keeps in a file: `@file`, and nvcc's `--options-file`."""

from __future__ import annotations

import re
from typing import Callable, Iterator, Optional

from ninjafix.command.words import Edit, Words, apply_edits, quote

Reader = Callable[[str], Optional[str]]  # from a file's name to its text

_OPTIONS = ("--options-file", "-optf")
_MAX_DEPTH = 4
# Compilers split these files at blanks, and honour only quotes and backslashes.
_WORD = re.compile(r"""(?:[^\s'"\\]+|\\.|'[^']*'|"(?:\\.|[^"\\])*")+""", re.S)
_QUOTED = re.compile(r"""\\(.)|'([^']*)'|"((?:\\.|[^"\\])*)\"""", re.S)


def inlined(text: str, windows: bool, read: Reader, depth: int = _MAX_DEPTH) -> list[Edit]:
    """Return the edits that replace each response file with its flags."""
    if not (depth and ("@" in text or "-opt" in text)):
        return []
    edits = []
    for start, end, names in _references(Words(text, windows)):
        contents = [content for content in map(read, names) if content is not None]
        if len(contents) == len(names):
            flags = " ".join(_as_command_text(content, windows) for content in contents)
            edits.append((start, end, apply_edits(flags, inlined(flags, windows, read, depth - 1))))
    return edits


def edits_through(files: list[Edit], edits: list[Edit]) -> list[Edit]:
    """Translate edits to a command with `files` inlined. Only the edited files stay inlined."""
    result: list[Edit] = []
    pending = list(edits)
    shift = 0
    for start, end, flags in files:
        first = start + shift
        last = first + len(flags)
        while pending and pending[0][1] <= first:
            left, right, new = pending.pop(0)
            result.append((left - shift, right - shift, new))
        inner = []
        while pending and pending[0][0] < last:
            left, right, new = pending.pop(0)
            inner.append((max(left - first, 0), right - first, new))
        if inner:
            result.append((start, end, apply_edits(flags, inner).strip()))
        shift += len(flags) - (end - start)
    return result + [(left - shift, right - shift, new) for left, right, new in pending]


def _references(words: Words) -> Iterator[tuple[int, int, list[str]]]:
    values = words.values
    starts = words.starts()
    for index, value in enumerate(values):
        name, _, joined = value.partition("=")
        start = starts[index]
        end = start + len(words.raw[index])
        if index and values[index - 1] in _OPTIONS:
            yield starts[index - 1], end, value.split(",")
        elif name in _OPTIONS and joined:
            yield start, end, joined.split(",")
        elif value.startswith("@") and not (index and values[index - 1].startswith("-X")):
            yield start, end, [value[1:]]


def _as_command_text(content: str, windows: bool) -> str:
    if windows:
        return " ".join(Words(content.replace("\r", " "), windows).raw)
    words = (_QUOTED.sub(_unquoted, word) for word in _WORD.findall(content))
    return " ".join(map(quote, words))


def _unquoted(match: re.Match[str]) -> str:
    return match[1] or match[2] or re.sub(r"\\(.)", r"\1", match[3] or "")
