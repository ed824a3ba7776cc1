"""Where a source file and its own headers use a name, and whether they define it themselves."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Iterator, NamedTuple

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import LITERAL, code_of, directives_of, quote_line
from ninjafix.system.cache import memoize

_WORD = re.compile(r"[A-Za-z_]\w*")
_CONTINUES = re.compile(r"(\w|\.|->|[\w>]::)\Z")
# With @ in place of the name: a class, an alias, a variable, or a function after its return type.
_DECLARATION = re.compile(
    r"\b(struct|class|namespace)\s+@[{:;]|\b(using|auto)\s[\w\s:]*(?<!\w)@[=;]"
    r"|(\btypedef\b.*\W|}\s*)@;|\b(?!return\b|else\b|do\b)\w+(\s+|[*&]+\s*|\s+[*&]+)@\(",
    re.S,
)
# Where `a*f(` is a product, not a function that returns a pointer.
_IN_EXPRESSION = re.compile(r"(=|\breturn\b)[^{}>]*\Z|\([^)]*\Z")
_TORCH_INCLUDE = re.compile(r'#\s*include\s*[<"](torch|ATen|c10|THC?)/')
_CONFIGURES_TORCH = re.compile(
    r"#\s*(define|undef)\s+(__CUDA_NO_|TORCH_(ASSERT|USE)_|C10_|AT_PER_|THRUST_|CUB_|NDEBUG)"
)


class Use(NamedTuple):
    text: str
    file: str
    line: int
    certain: bool  # the compiler sees it whatever is defined

    @property
    def evidence(self) -> str:
        return quote_line(self.file, self.line)


class _Piece(NamedTuple):
    """A stretch of code between directives, or the body of a macro."""

    text: str
    line: int
    conditional: bool
    macro: str = ""


class SourceScan:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.includes = list(unit.includes(unit.is_own))
        self._conditional = unit.own_files()

    def uses(self, pattern: str) -> Iterator[Use]:
        """Yield each match that starts a word and is not a member of a class or namespace."""
        for file, conditional in self._conditional.items():
            if not _mentions(file, pattern):  # most files end here, unparsed
                continue
            for piece, match in _matches(file, pattern):
                before = piece.text[max(match.start() - 3, 0) : match.start()]
                if not (match[0][0].isalpha() and _CONTINUES.search(before)):
                    line = piece.line + piece.text.count("\n", 0, match.start())
                    expanded = not piece.macro or piece.macro in self._expanded
                    certain = expanded and not conditional and not piece.conditional
                    yield Use(match[0], file, line, certain)

    def defines(self, name: str) -> bool:
        """Whether the file may define the name itself. If this is wrong, an error will show it."""
        return name in self._macros or self.declares(name)

    def declares(self, name: str) -> bool:
        """Whether the file declares the name as a type or function, which a shim would repeat."""
        namespace, _, bare = name.rpartition("::")
        opens = rf"\bnamespace\s+{namespace}\s*{{|\b{namespace.upper()}_NAMESPACE_BEGIN"
        files = (file for file in self._conditional if not namespace or _mentions(file, opens))
        return any(_declares(file, bare) for file in files)

    def library_defines(self, macro: str, skipped: str) -> bool:
        """Whether any header that it reads defines a macro. Those under `skipped` are not read."""
        found = {i.found for i in self.unit.includes(lambda path: not path.startswith(skipped))}
        paths = (path for path in found if path and not path.startswith(skipped))
        return any(_mentions(path, rf"#\s*define\s+{macro}\b") for path in paths)

    @property
    def configures_torch(self) -> bool:
        """Whether it sets a macro that torch's headers must see."""
        return any(
            _CONFIGURES_TORCH.search(_TORCH_INCLUDE.split(code_of(file), 1)[0])
            for file in self._conditional
        )

    @cached_property
    def _pieces(self) -> list[_Piece]:
        return [
            piece._replace(conditional=True) if conditional else piece
            for file, conditional in self._conditional.items()
            for piece in _pieces(file)
        ]

    @cached_property
    def _macros(self) -> set[str]:
        return {piece.macro for piece in self._pieces}

    @cached_property
    def _expanded(self) -> set[str]:
        """The file's own macros that are certainly used. An unused macro may contain anything."""
        sure = [piece for piece in self._pieces if not piece.conditional]
        expanded: set[str] = set()
        new = {""}
        while new:
            expanded |= new
            words = {word for p in sure if p.macro in new for word in _WORD.findall(p.text)}
            new = (words & self._macros) - expanded
        return expanded


@memoize
def _mentions(path: str, pattern: str) -> bool:
    return bool(re.search(pattern, code_of(path)))


def _matches(path: str, pattern: str) -> Iterator[tuple[_Piece, re.Match[str]]]:
    regex = re.compile(pattern)
    return ((piece, match) for piece in _pieces(path) for match in regex.finditer(piece.text))


@memoize
def _declares(path: str, name: str) -> bool:
    # Look at each use together with the start of its statement and the character after it.
    for piece, match in _matches(path, rf"{name}\b\s*(.?)"):
        before = piece.text[max(match.start() - 80, 0) : match.start()].rpartition(";")[2]
        if _DECLARATION.search(f"{before}@{match[1]}") and not _IN_EXPRESSION.search(before):
            return True
    return False


@memoize
def _pieces(path: str) -> list[_Piece]:
    text = code_of(path)
    pieces = []
    start = 0
    line = 1
    conditional = False
    for directive in directives_of(path):
        pieces.append(_Piece(text[start : directive.start], line, conditional))
        start = directive.end
        conditional = directive.conditional
        if directive.keyword == "define":
            body = directive.argument[len(directive.macro) :]
            pieces.append(_Piece(body, directive.line, conditional, directive.macro))
        line = directive.line + text.count("\n", directive.start, start)
    pieces.append(_Piece(text[start:], line, False))
    return [piece._replace(text=re.sub(LITERAL, '""', piece.text)) for piece in pieces]
