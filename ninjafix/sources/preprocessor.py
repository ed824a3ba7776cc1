"""The code and preprocessor directives of one C or C++ file, read without a compiler."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ninjafix.system.cache import memoize
from ninjafix.system.files import read_or_empty
from ninjafix.system.text import decode

MAX_SOURCE_BYTES = 8 << 20

LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
_COMMENT_OR_LITERAL = re.compile(rf'//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|({LITERAL})', re.S)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)[ \t]*((?:\\\r?\n|.)*)", re.M)
_NOT_DEFINED = re.compile(r"(?:ifndef |if !\s*defined[\s(]*)(\w+)[\s)]*")
# torch wraps whole headers in this condition, which holds for an ordinary extension.
_TORCH_WRAPPER = "!defined(TORCH_STABLE_ONLY)"


class Directive(NamedTuple):
    keyword: str
    argument: str
    line: int
    conditional: bool  # what follows it is inside an #if other than the include guard
    start: int  # offsets in `code_of` its file
    end: int

    @property
    def macro(self) -> str:
        """The name that a #define or #undef is about."""
        return re.split(r"\W", self.argument, maxsplit=1)[0]


@memoize
def code_of(path: str) -> str:
    """Return a file's text without comments and raw strings, or "". Line numbers are kept."""
    text = decode(read_or_empty(path, MAX_SOURCE_BYTES)).lstrip("\ufeff")
    return _COMMENT_OR_LITERAL.sub(lambda m: m[2] or " " + "\n" * m[0].count("\n"), text)


def blanked(text: str) -> str:
    """Return the text with spaces in place of its comments, so that offsets are kept."""
    return _COMMENT_OR_LITERAL.sub(lambda m: m[2] or re.sub(r"[^\r\n]", " ", m[0]), text)


def as_compiled(path: str) -> str:
    """Return a file's text with continued lines joined and no comments. It means the same."""
    text = re.sub(r"\\\r?\n", "", decode(read_or_empty(path, MAX_SOURCE_BYTES)))
    return _COMMENT_OR_LITERAL.sub(lambda m: " " if m[0].startswith("/") else m[0], text)


@memoize
def directives_of(path: str) -> list[Directive]:
    return directives_in(code_of(path))


def directives_in(text: str) -> list[Directive]:
    found = []
    line = 1
    counted = 0  # the offset up to which lines have been counted
    for match in _DIRECTIVE.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        found.append(Directive(match[1], match[2].strip(), line, False, *match.span()))
    opening = [directive for directive in found if directive.keyword != "pragma"]
    wrapped = bool(opening) and _TORCH_WRAPPER in opening[0].argument
    depth = -wrapped - _has_include_guard(opening[wrapped:], to_the_end=not wrapped)
    for index, directive in enumerate(found):
        depth += nesting(directive)
        depth = max(depth, 0) if directive.keyword == "endif" else depth
        if depth > 0:
            found[index] = directive._replace(conditional=True)
    return found


def nesting(directive: Directive) -> int:
    return 1 if directive.keyword.startswith("if") else -(directive.keyword == "endif")


def _has_include_guard(directives: list[Directive], to_the_end: bool) -> bool:
    """Whether `#ifndef X`, `#define X` encloses the other directives, with no #else."""
    if len(directives) < 3 or directives[1].keyword != "define":
        return False
    tested = _NOT_DEFINED.fullmatch(f"{directives[0].keyword} {directives[0].argument}")
    if not tested or directives[1].argument.split() not in ([tested[1]], [tested[1], "1"]):
        return False
    depth = 0
    for directive in directives[:-1]:
        depth += nesting(directive)
        if depth == 0 or (depth == 1 and directive.keyword.startswith("el")):
            return depth == 0 and not to_the_end
    return True


def quote_match(path: str, match: re.Match[str]) -> str:
    """Quote the line of a match in the file's code."""
    return quote_line(path, match.string.count("\n", 0, match.start()) + 1)


def quote_line(path: str, line: int) -> str:
    """Return `file:line: code`, or "" if there is no such line."""
    lines = code_of(path).split("\n") if code_of(path) else []
    return (
        f"{os.path.normpath(path)}:{line}: {lines[line - 1].strip()}"
        if 0 < line <= len(lines)
        else ""
    )
