"""A command line as words, under the quoting rules of `sh` or of Windows."""

from __future__ import annotations

import os
import re
import shlex
from functools import lru_cache
from typing import Iterable, Tuple

Edit = Tuple[int, int, str]  # start, end, replacement

OPERATORS = frozenset(("&&", "||", ";", "|", "&", "\n", "(", ")"))

_SH_PLAIN = r"""[^ \t\n'"\\;&|()<>`$]"""
_SH_WORD = re.compile(
    rf"""(\d?[<>]+&?|&&|\|\||[;&|()\n]|(?=[^ \t\n;&|()<>]){_SH_PLAIN}*"""
    rf"""(?:(?:'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"|\\.|`[^`]*`|\$\([^()]*\)|['"\\`$]){_SH_PLAIN}*)*)""",
    re.S,
)
_SH_QUOTED = re.compile(r"""'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)"|\\(.)""", re.S)
_SH_WHOLE_WORD = re.compile(rf"""{_SH_PLAIN}*(?:(?:'[^']*'|"[^"\\]*"|\\.){_SH_PLAIN}*)*""")
_WINDOWS_WORD = re.compile(r'((?:[^ \t\n"\\]+|\\\\|\\"|\\|"[^"\\]*(?:\\.[^"\\]*)*"?)+)', re.S)
# torch leaves the spaces in nvcc's path unquoted, and Windows guesses where it ends.
_UNQUOTED_PROGRAM = re.compile(
    r'(?i)(?:\w+ )?([a-z]:\\(?:(?! [-/"]| [a-z]:)[^"])*?[\\/](?:nvcc|hipcc|cl)(?:\.exe)?)(?= |$)'
)


class Words:
    """`values` are what the program receives; `raw` is how each is written."""

    __slots__ = ("raw", "text", "windows")

    def __init__(self, text: str, windows: bool = False) -> None:
        self.text = text
        self.windows = windows
        self.raw = _split_windows(text) if windows else _split_sh(text)

    @property
    def values(self) -> list[str]:
        return list(map(_unquote_windows if self.windows else _unquote_sh, self.raw))

    def starts(self) -> list[int]:
        """Return the offset of each word in the text."""
        starts = []
        at = 0
        for word in self.raw:
            at = self.text.index(word, at)
            starts.append(at)
            at += len(word)
        return starts


def _split_sh(text: str) -> list[str]:
    # Nearly always a space ends a word, and `split` is ten times as fast as the pattern.
    words = list(filter(None, text.split(" ")))
    return words if all(map(_is_whole_word, words)) else _SH_WORD.findall(text)


@lru_cache(maxsize=4096)
def _is_whole_word(text: str) -> bool:
    return text in OPERATORS or bool(_SH_WHOLE_WORD.fullmatch(text))


def _split_windows(text: str) -> list[str]:
    program = _UNQUOTED_PROGRAM.match(text)
    if not program:
        return _WINDOWS_WORD.findall(text)
    before = text[: program.start(1)]
    after = text[program.end(1) :]
    return [*_WINDOWS_WORD.findall(before), program[1], *_WINDOWS_WORD.findall(after)]


@lru_cache(maxsize=4096)
def _unquote_sh(word: str) -> str:
    def unquote(match: re.Match[str]) -> str:
        if match[2] is not None:
            return re.sub(r'\\([$`"\\])', r"\1", match[2])
        return match[1] or match[3] or ""

    return _SH_QUOTED.sub(unquote, word)


def _unquote_windows(word: str) -> str:
    def unquote(match: re.Match[str]) -> str:
        count, is_escaped = divmod(len(match[1]), 2)
        backslashes = "\\" * count
        return backslashes + '"' if is_escaped else backslashes

    return re.sub(r'(\\*)"', unquote, word)


def quote(word: str, windows: bool = False) -> str:
    if not windows:
        return shlex.quote(word)
    escaped = re.sub(r'(\\*)"', r'\1\1\\"', word)
    if word and not re.search(r"[ \t&|<>^]", word):
        return escaped
    return '"' + re.sub(r"(\\+)$", r"\1\1", escaped) + '"'


def requote(raw: str, old: str, new: str, windows: bool) -> str:
    """Quote `new` to replace the word `old`, keeping the quoting style of `raw` if possible."""
    if raw != old or not set("$*?").isdisjoint(raw):
        same_start = len(os.path.commonprefix([old, new]))
        same_end = len(os.path.commonprefix([old[same_start:][::-1], new[same_start:][::-1]]))
        gone, come = (text[same_start : len(text) - same_end] for text in (old, new))
        candidate = raw.replace(gone, come, 1)
        if quote(come, windows) == come and Words(candidate, windows).values == [new]:
            return candidate
    return quote(new, windows)


def same_words(one: str, other: str, windows: bool) -> bool:
    return one == other or Words(one, windows).values == Words(other, windows).values


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits, which must be in order and must not overlap."""
    parts: list[str] = []
    done = 0
    for start, end, replacement in edits:
        parts += (text[done:start], replacement)
        done = end
    parts.append(text[done:])
    return "".join(parts)
