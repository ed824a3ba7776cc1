"""The functions that a file defines, and their statements, read without a compiler."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from ninjafix.command.words import apply_edits
from ninjafix.sources.preprocessor import LITERAL, code_of, directives_of
from ninjafix.system.cache import memoize

_BRACKET = re.compile(r"[(){}\[\]]")
_BODY = re.compile(r"\)\s*(?:(?:const|noexcept|override|final|mutable)\s*)*(?:->([^;{}()]+))?{")
_CONTROL = re.compile(r"\b(if(\s+\w+)?|for|while|switch|catch|requires)\s*\Z")
_DISABLED = re.compile(r"^[ \t]*#\s*if\s+0\b.*?(?=^[ \t]*#\s*(?:el|endif))", re.M | re.S)
_LONGEST_HEAD = 300


class Function(NamedTuple):
    """A function, a method or a lambda."""

    file: str
    head: str  # what stands before its parameters
    trailing_type: str  # what follows `->`
    parameters: int  # offsets in `plain_code`: of its "(", and of its body's "{" and "}"
    start: int
    end: int


@memoize
def plain_code(path: str) -> str:
    """Return `code_of` a file with blanks for directives, `#if 0` and the insides of literals."""
    code = _DISABLED.sub(lambda match: _blank(match[0]), code_of(path))
    spans = ((directive.start, directive.end) for directive in directives_of(path))
    code = apply_edits(code, [(start, end, _blank(code[start:end])) for start, end in spans])
    return re.sub(LITERAL, lambda match: f'"{_blank(match[0][2:])}"', code)


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


@memoize
def partners(code: str) -> dict[int, int]:
    """Map the offset of each bracket to that of its partner. An unbalanced one has none."""
    found: dict[int, int] = {}
    opened: dict[str, list[int]] = {")": [], "}": [], "]": []}
    closer = {"(": ")", "{": "}", "[": "]"}
    for match in _BRACKET.finditer(code):
        if match[0] in closer:
            opened[closer[match[0]]].append(match.start())
        elif opened[match[0]]:
            start = opened[match[0]].pop()
            found[start] = match.start()
            found[match.start()] = start
    return found


def functions(path: str) -> Iterator[Function]:
    """Yield each function in the order of the text, so before the lambdas inside it."""
    code = plain_code(path)
    partner = partners(code)
    for match in _BODY.finditer(code):
        start = match.end() - 1
        if match.start() in partner and start in partner:
            parameters = partner[match.start()]
            head = re.split(r"[;{}]", code[max(parameters - _LONGEST_HEAD, 0) : parameters])[-1]
            if not _CONTROL.search(head):
                yield Function(path, head, match[1] or "", parameters, start, partner[start])


def outer_functions(path: str) -> Iterator[Function]:
    end = 0
    for function in functions(path):
        if function.start > end:
            end = function.end
            yield function


def line_at(path: str, offset: int) -> int:
    return plain_code(path).count("\n", 0, offset) + 1
