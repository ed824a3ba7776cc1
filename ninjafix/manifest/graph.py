"""What a manifest means: variables, rules and edges, evaluated as ninja does."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from ninjafix.manifest.syntax import Piece, Source

MAX_VALUE_CHARS = 4 << 20
MAX_EXPANDED_CHARS = 192 << 20

_PLAIN_IN_SH = re.compile(r"[A-Za-z0-9_+./-]*")
_OTHER_KEYS = ("depfile", "rspfile", "restat")  # that are read later
FILE_VARIABLES = ("in", "in_newline", "out")


class Binding:
    """A `name = value` line. In a rule, `value` is None: it is evaluated for each edge."""

    __slots__ = ("depth", "end", "name", "pieces", "source", "start", "uses", "value")

    def __init__(self, name: str, source: Source, start: int, end: int, value: str | None) -> None:
        self.name = name
        self.source = source
        self.start = start
        self.end = end
        self.value = value
        self.pieces: Sequence[Piece] = ()  # empty where the value is just the text
        self.uses: Sequence[Binding | None] = ()  # the binding that each piece referred to
        self.depth = 0  # of the longest chain of variables in it

    def texts(self) -> list[str]:
        """Return the text of each piece. For a rule's binding, see `Edge.texts`."""
        return [(used and used.value) or p.text for p, used in zip(self.pieces, self.uses)]


class Rule(NamedTuple):
    name: str
    bindings: dict[str, Binding]
    pieces: int = 0  # in all its bindings


class Scope:
    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.variables: dict[str, Binding] = {}
        self.rules: dict[str, Rule] = {}

    def variable(self, name: str) -> Binding | None:
        return self.variables.get(name) or (self.parent.variable(name) if self.parent else None)

    def rule(self, name: str) -> Rule | None:
        return self.rules.get(name) or (self.parent.rule(name) if self.parent else None)


class PathList(NamedTuple):
    """A statement's position in its file, and its paths in order."""

    source: Source
    start: int
    end: int
    paths: list[str]


class Edge:
    __slots__ = (
        *("rule", "scope", "statement", "end", "bindings", "known", "command", "response"),
        *("outputs", "inputs", "order_only", "explicit_outputs", "explicit_inputs"),
    )

    def __init__(self, rule: Rule, scope: Scope, statement: PathList, end: int) -> None:
        self.rule = rule
        self.scope = scope
        self.statement = statement
        self.end = end  # of its last line
        self.bindings: dict[str, Binding] = {}
        self.outputs: list[str] = []
        self.inputs: list[str] = []  # without order-only ones, which never cause a rebuild
        self.order_only: Sequence[str] = ()
        self.explicit_outputs = 0
        self.explicit_inputs = 0
        self.known: dict[str, str] = {}  # cached values of variables
        self.command = ""
        self.response = ""  # rspfile_content

    @property
    def full_command(self) -> str:
        """The command with the content of its response file."""
        return f"{self.command} {self.response}" if self.response else self.command

    @property
    def hashed_command(self) -> str:
        return f"{self.command};rspfile={self.response}" if self.response else self.command

    def binding(self, name: str) -> Binding | None:
        if name in FILE_VARIABLES:
            return None
        # Without bindings an edge has no scope of its own, and the file's come before the rule's.
        own = self.bindings or self.scope.variables
        return own.get(name) or self.rule.bindings.get(name) or self.scope.variable(name)

    def value(self, name: str, windows: bool = False, within: tuple[str, ...] = ()) -> str:
        binding = self.binding(name)
        if binding is None:
            return self._files(name, windows) if name in FILE_VARIABLES else ""
        if binding.value is not None:
            return binding.value
        if name in within:
            cycle = " -> ".join((*within, name))
            raise binding.source.error(binding.start, f"cycle in rule variables: {cycle}")
        return join(binding, self.texts(binding, windows, (*within, name)))

    def texts(self, late: Binding, windows: bool, within: tuple[str, ...] = ()) -> list[str]:
        """Return the text of each piece of a rule's binding, evaluated for this edge."""
        known = self.known
        for piece in late.pieces:
            if piece.variable and piece.variable not in known:
                known[piece.variable] = self.value(piece.variable, windows, within)
        return [known[p.variable] if p.variable else p.text for p in late.pieces]

    def _files(self, name: str, windows: bool) -> str:
        if name == "out":
            paths = self.outputs[: self.explicit_outputs]
        else:
            paths = self.inputs[: self.explicit_inputs]
        quote = _quote_for_windows if windows else _quote_for_sh
        return ("\n" if name == "in_newline" else " ").join(map(quote, paths))

    def evaluate(self, windows: bool) -> int:
        """Compute its command and response file. Return the length of all text that it needs."""
        self.known = known = {"in": self._files("in", windows), "out": self._files("out", windows)}
        for name, binding in self.bindings.items():
            if name not in FILE_VARIABLES:
                known[name] = binding.value or ""
        self.command = self.value("command", windows)
        if self.binding("rspfile_content"):
            self.response = self.value("rspfile_content", windows)
        others = (self.value(key, windows) for key in self.rule.bindings if key in _OTHER_KEYS)
        return len(self.command) + len(self.response) + sum(map(len, others))


class Manifest:
    def __init__(self, path: Path, directory: Path) -> None:
        self.path = path
        self.directory = directory  # in which ninja runs
        self.name = os.path.relpath(path, directory)
        self.sources: dict[Path, Source] = {}
        self.scope = Scope()
        self.edges: list[Edge] = []
        self.defaults: list[PathList] = []
        self.windows = False

    @property
    def files(self) -> dict[Path, bytes]:
        return {path: source.data for path, source in self.sources.items()}

    @property
    def corrected(self) -> list[str]:
        return [
            f"{s.path.name} has {fault}" for s in self.sources.values() for fault in s.corrected
        ]

    def variable(self, name: str) -> str:
        binding = self.scope.variable(name)
        return (binding and binding.value) or ""


def join(binding: Binding, parts: list[str]) -> str:
    if sum(map(len, parts)) > MAX_VALUE_CHARS:
        cause = f"{binding.name} expands to more than {MAX_VALUE_CHARS >> 20} MiB"
        raise binding.source.error(binding.start, cause)
    return "".join(parts)


def canonical(path: str) -> str:
    if not ("./" in path or "//" in path or path.endswith((".", "/"))):
        return path
    return posixpath.normpath("/" + path.lstrip("/") if path.startswith("/") else path)


def _quote_for_sh(path: str) -> str:
    return path if _PLAIN_IN_SH.fullmatch(path) else "'" + path.replace("'", "'\\''") + "'"


def _quote_for_windows(path: str) -> str:
    if " " not in path and '"' not in path:
        return path
    return '"' + re.sub(r'(\\*)("|$)', lambda m: m[1] * 2 + (m[2] and '\\"'), path) + '"'
