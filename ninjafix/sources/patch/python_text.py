"""A Python file whose statements and expressions can be replaced, leaving every other byte."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from itertools import accumulate

from ninjafix.system.python_source import parse_python
from ninjafix.system.text import decode, encode


class PythonText:
    """Offsets count the bytes of the text in UTF-8, as `ast` does."""

    def __init__(self, source: bytes) -> None:
        tree = parse_python(source)
        self.tree = tree or ast.Module([], [])
        self._source = source
        self._encoding = _encoding_of(source) if tree else "latin-1"
        self.data = encode(source.decode(self._encoding, "surrogateescape"))
        self.newline = "\r\n" if b"\r\n" in source else "\n"
        self._starts = [0, *accumulate(map(len, self.data.splitlines(keepends=True)))]
        self._edits: list[tuple[int, int, str]] = []

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        start = self._starts[node.lineno - 1] + node.col_offset
        return start, self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def start_of_line(self, line: int) -> int:
        return self._starts[line - 1]

    def replace(self, start: int, end: int, new: str = "") -> None:
        self._edits.append((start, end, new))

    def delete(self, start: int, end: int) -> None:
        """Its lines go too, if nothing else is on them."""
        first = self.data.rfind(b"\n", 0, start) + 1
        last = self.data.find(b"\n", end) + 1 or len(self.data)
        rest = self.data[first:start] + self.data[end:last]
        if not rest.strip():
            self.replace(first, last)
        else:
            self.replace(start, end)

    def replace_statement(self, node: ast.stmt, statements: list[str]) -> None:
        start, end = self.span(node)
        before = decode(self.data[self.start_of_line(node.lineno) : start])
        if statements and not before.strip() and isinstance(node, ast.ImportFrom):
            statements = [*re.findall(r"#[^\r\n]*", self.segment(node)), *statements]
        separator = "; " if before.strip() else self.newline + before
        if statements or self._is_first_in_block(node) or before.strip() or self._goes_on(end):
            self.replace(start, end, separator.join(statements) or "pass")
        else:
            self.delete(start, end)

    def add_import(self, statement: str, first_use: int) -> None:
        body = self.tree.body
        before = [each for each in body if (each.end_lineno or 0) < first_use]
        imports = [each for each in before if isinstance(each, (ast.Import, ast.ImportFrom))]
        if statement in map(self.segment, imports):
            return
        first = min(each.lineno for each in (body[0], *getattr(body[0], "decorator_list", ())))
        start = self.start_of_line(
            ((imports or before)[-1].end_lineno or 0) + 1 if before else first
        )
        self.replace(start, start, statement + self.newline)

    def segment(self, node: ast.expr | ast.stmt) -> str:
        return decode(self.data[slice(*self.span(node))])

    def _goes_on(self, end: int) -> bool:
        return self.data[end:].lstrip(b" \t").startswith(b";")

    def _is_first_in_block(self, node: ast.stmt) -> bool:
        """A block cannot be empty, and its other statements may be deleted too."""
        owners = (each for each in ast.walk(self.tree) if each is not self.tree)
        blocks = (
            getattr(o, name, None) for o in owners for name in ("body", "orelse", "finalbody")
        )
        return any(isinstance(block, list) and block[:1] == [node] for block in blocks)

    def result(self) -> bytes:
        if not self._edits:
            return self._source
        parts = []
        done = 0
        for start, end, new in sorted(self._edits):
            parts += [self.data[done:start], encode(new)]
            done = max(done, end)
        return decode(b"".join([*parts, self.data[done:]])).encode(
            self._encoding, "surrogateescape"
        )


def _encoding_of(source: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(source).readline)[0]
    except SyntaxError:  # Python lets a comment have any bytes
        return "utf-8"
