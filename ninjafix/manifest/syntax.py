"""ninja's syntax: statements and values, each with its place in the file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator

from ninjafix.model.errors import ManifestError
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import decode

_JOIN = r"\$\r?\n *"
_GAP = rf" *(?:{_JOIN})*"
_NAME = r"[A-Za-z0-9_.-]+"
_ESCAPE = rf"\$(?:[$ :^A-Za-z0-9_-]|\{{{_NAME}\}}|\r?\n *)"

# A logical line: any comments, then indent, a first name, maybe `=`, and the rest.
_LINE = re.compile(
    rf"(?: *#[^\n\0]*\n)*(?:( +){_GAP})?(?:({_NAME}){_GAP}(={_GAP})?)?"
    rf"([^$\r\n\0]*(?:{_ESCAPE}[^$\r\n\0]*)*)(\r?\n)?"
)
# The same groups three times as fast, in a stretch without $, carriage returns or NULs.
_PLAIN_LINE = re.compile(rf"^(?! *#)( *)(?:({_NAME}) *(=? *)|)(.*)(\n)", re.M)
# An unevaluated path or separator of a statement, in group 1.
PATH_TOKEN = re.compile(rf"(\|\||\|@|[|:]|(?:[^$ :|]+|{_ESCAPE})+){_GAP}")
_PIECE = re.compile(rf"[^$]+|\$(?:([$ :^])|([A-Za-z0-9_-]+)|\{{({_NAME})\}}|\r?\n *)")
NAME = re.compile(rf"({_NAME}){_GAP}")

BOM = "\ufeff"
ANSI_TEXT = "text in Windows' code page, not in UTF-8"  # as ninja 1.11 and newer expect


class Source:
    """One file of a manifest. `text` has no byte order mark, and ends with a newline."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self.data = data
        self.text = decode(data)
        self.corrected: list[str] = []
        first_break = data.find(b"\n")
        self.newline = "\r\n" if data[first_break - 1 : first_break] == b"\r" else "\n"
        if WINDOWS and re.search("[\udc80-\udcff]", self.text):  # it is not UTF-8
            self.text = data.decode("mbcs", "replace")
            self.corrected.append(ANSI_TEXT)
        if self.text.startswith(BOM):
            self.text = self.text[1:]
            self.corrected.append("a byte order mark")
        if self.text and not self.text.endswith("\n"):
            self.text += "\n" if self.text.endswith("\r") else self.newline
            self.corrected.append("no final newline")

    def error(self, position: int, cause: str) -> ManifestError:
        position = max(0, min(position, len(self.text) - 1))
        start = self.text.rfind("\n", 0, position) + 1
        number = self.text.count("\n", 0, start) + 1
        shown = max(start, position - 50)
        excerpt = self.text[shown : shown + 80].split("\n")[0].rstrip("\r").replace("\t", " ")
        lead = "..." if shown > start else ""
        caret = " " * (len(lead) + position - shown) + "^"
        return ManifestError(f"{self.path}:{number}: {cause}\n{lead}{excerpt}\n{caret}")


class Piece:
    """Part of a value: some text, or the name of a variable."""

    __slots__ = ("end", "start", "text", "variable")

    def __init__(self, match: re.Match[str]) -> None:
        self.start, self.end = match.span()
        self.text = _unescape(match)
        self.variable: str = match[2] or match[3] or ""


def lines(source: Source) -> Iterator[re.Match[str]]:
    """Yield logical lines, without comments. Groups: indent, name, equals sign, rest, newline."""
    text = source.text
    at = 0
    has_plain_lines = "\r" not in text and "\0" not in text
    while at < len(text):
        if has_plain_lines:
            escape = text.find("$", at)
            stop = max(at, text.rfind("\n", at, escape) + 1) if escape >= 0 else len(text)
            yield from _PLAIN_LINE.finditer(text, at, stop)
            at = stop
        line = _LINE.match(text, at)
        assert line  # all of its parts are optional
        at = line.end()
        if line[5]:
            yield line
        elif at < len(text):
            raise source.error(at, _LEXING_FAULTS[text[at]])
        elif line[2] or line[4]:
            raise source.error(at - 2, "unexpected end of file")


_LEXING_FAULTS = {
    "$": "bad $-escape (a literal $ must be written as $$)",
    "\r": "a carriage return without a line feed",
    "\0": "a NUL byte: this is not a text file, or was saved as UTF-16",
}


def pieces(text: str, start: int, end: int) -> list[Piece]:
    return list(map(Piece, _PIECE.finditer(text, start, end)))


def _unescape(piece: re.Match[str]) -> str:
    if piece[1]:
        return "\n" if piece[1] == "^" else piece[1]
    return "" if piece[0].startswith("$") else piece[0]


def escape(text: str) -> str:
    return text.replace("$", "$$").replace("\n", "$^")


def escape_path(path: str) -> str:
    return escape(path).replace(" ", "$ ").replace(":", "$:")
