"""Parses ninja files into a `Manifest`, and rejects what ninja rejects."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Callable, Mapping

from ninjafix.manifest import graph, syntax
from ninjafix.manifest.graph import Binding, Edge, Manifest, PathList, Rule, Scope
from ninjafix.manifest.syntax import Source
from ninjafix.model.errors import ManifestError, describe
from ninjafix.system.files import open_regular
from ninjafix.system.platform import WINDOWS

MAX_MANIFEST_BYTES = 96 << 20
MAX_INCLUDE_DEPTH = 32
MAX_INCLUDES = 4_000
MAX_VARIABLE_DEPTH = 1_000  # an edit follows the chain again for each edge
MAX_ITEMS = 1_500_000  # lines, paths and pieces of values
MAX_EXTRA_WORDS = 1_000_000  # in all commands, beyond one for each 4 bytes of the manifest

_RULE_KEYS = {
    *("command", "depfile", "deps", "description", "dyndep", "generator", "msvc_deps_prefix"),
    *("pool", "restat", "rspfile", "rspfile_content"),
}
_PIECE_COST = 16  # in characters: a variable takes time to look up, even if it is empty
_BLOCKS = ("build", "rule", "pool")
_INPUT_SEPARATORS = ("|", "||", "|@")
_WINDOWS_COMMAND = re.compile(r'(?i)"?(?:[a-z]:[\\/]|(?:cl|cmd|link)(?:\.exe)?"? +/|\w+\.exe\b)')

Lookup = Callable[[str], "Binding | None"]


def parse(
    path: Path, contents: Mapping[Path, bytes] | None = None, directory: Path | None = None
) -> Manifest:
    """Read a manifest and the files it includes. `contents` overrides files on disk."""
    parser = _Parser(Manifest(path, directory or path.parent), contents or {})
    try:
        source = parser.read(path)
    except OSError as error:
        raise ManifestError(describe(error)) from None
    parser.parse_file(source, parser.manifest.scope, ())
    parser.evaluate_commands()
    return parser.manifest


def _too_many_items(path: Path) -> ManifestError:
    return ManifestError(f"{path}: over {MAX_ITEMS:,} lines, paths and $-escapes")


class _Parser:
    def __init__(self, manifest: Manifest, contents: Mapping[Path, bytes]) -> None:
        self.manifest = manifest
        self.contents = contents
        self.pools = {"", "console"}
        self.outputs: set[str] = set()
        self.bytes_read = self.expanded = self.includes = self.items = 0
        manifest.scope.rules["phony"] = Rule("phony", {})

    def read(self, path: Path) -> Source:
        source = self.manifest.sources.get(path)
        if source:
            data = source.data
        elif path in self.contents:
            data = self.contents[path]
        else:
            with open_regular(path) as file:
                data = file.read(min(os.fstat(file.fileno()).st_size, MAX_MANIFEST_BYTES) + 1)
        self.bytes_read += len(data)
        if self.bytes_read > MAX_MANIFEST_BYTES:
            raise ManifestError(f"{path}: the manifest is over {MAX_MANIFEST_BYTES >> 20} MiB")
        self.items += sum(data.count(mark) for mark in b"\n$#" if mark in data)
        if self.items > MAX_ITEMS:
            raise _too_many_items(path)
        return source or self.manifest.sources.setdefault(path, Source(path, data))

    def parse_file(self, source: Source, scope: Scope, within: tuple[str, ...]) -> None:
        within = (*within, os.path.realpath(source.path))
        head: re.Match[str] | None = None
        block: list[Binding] = []
        end = 0
        for line in syntax.lines(source):
            indent, name, equals, rest, _ = line.groups()
            if indent and (name or rest):
                if head is None or head[2] not in _BLOCKS:
                    raise source.error(line.end(1), "unexpected indent")
                if not equals:
                    raise source.error(line.start(4), "expected '='" if name else "expected a name")
                block.append(Binding(name, source, line.start(4), line.end(4), rest))
                end = line.end()
                continue
            if head:
                self._statement(source, scope, head, block, end, within)
            head = line if name else None
            block = []
            end = line.end()
            if rest and not name:
                tab = rest.startswith("\t")
                cause = "tabs are not allowed, use spaces" if tab else "expected a statement"
                raise source.error(line.start(4), cause)
        if head:
            self._statement(source, scope, head, block, end, within)

    def _statement(
        self,
        source: Source,
        scope: Scope,
        head: re.Match[str],
        block: list[Binding],
        block_end: int,
        within: tuple[str, ...],
    ) -> None:
        keyword = head[2]
        start = head.start(3 if head[3] else 4)
        end = head.end(4)
        if end - start > graph.MAX_VALUE_CHARS:
            raise source.error(start, f"the line is over {graph.MAX_VALUE_CHARS >> 20} MiB")
        if keyword == "build":
            self._edge(PathList(source, start, end, []), scope, block, block_end)
        elif keyword == "rule":
            self._rule(source, scope, start, self._name(source, start, end), block)
        elif keyword == "pool":
            self._pool(source, scope, start, self._name(source, start, end), block)
        elif keyword == "default":
            self._default(self._paths(source, start, end, scope))
        elif keyword in ("include", "subninja"):
            inner = Scope(scope) if keyword == "subninja" else scope
            self._include(self._paths(source, start, end, scope), inner, within)
        elif head[3]:
            variable = Binding(keyword, source, *head.span(4), head[4])
            scope.variables.update(self._variables([variable], scope))
        else:
            raise source.error(start, "expected '='")

    def _name(self, source: Source, start: int, end: int) -> str:
        match = syntax.NAME.fullmatch(source.text, start, end)
        if not match:
            raise source.error(start, "expected a name and then a newline")
        return match[1]

    def _variables(self, bindings: list[Binding], scope: Scope) -> dict[str, Binding]:
        """Evaluate the bindings of one block. They cannot refer to each other."""
        variables = {}
        for binding in bindings:
            variables[binding.name] = binding
            if binding.value and "$" in binding.value:
                self._expand(binding, scope.variable)
        return variables

    def _expand(self, binding: Binding, lookup: Lookup) -> str:
        binding.pieces = syntax.pieces(binding.source.text, binding.start, binding.end)
        binding.uses = [lookup(p.variable) if p.variable else None for p in binding.pieces]
        binding.depth = 1 + max((used.depth for used in binding.uses if used), default=0)
        if binding.depth > MAX_VARIABLE_DEPTH:
            cause = f"{binding.name} goes through over {MAX_VARIABLE_DEPTH:,} other variables"
            raise binding.source.error(binding.start, cause)
        binding.value = graph.join(binding, binding.texts())
        self._spend(len(binding.value), binding.source, binding.start)
        return binding.value

    def _spend(self, size: int, source: Source, position: int) -> None:
        """Count expanded text against the limit."""
        self.expanded += size
        if self.expanded > graph.MAX_EXPANDED_CHARS:
            cause = f"the manifest expands to more than {graph.MAX_EXPANDED_CHARS >> 20} MiB"
            raise source.error(position, cause)

    def _path(self, source: Source, token: re.Match[str], lookup: Lookup) -> str:
        path = token[1]
        if "$" in path:
            path = self._expand(Binding("a path", source, *token.span(1), path), lookup)
            if not path:
                raise source.error(token.start(), "empty path")
        self.items += 1
        if self.items > MAX_ITEMS:
            raise _too_many_items(source.path)
        return graph.canonical(path)

    def _paths(self, source: Source, start: int, end: int, scope: Scope) -> PathList:
        paths = []
        for token in syntax.PATH_TOKEN.finditer(source.text, start, end):
            if token[1][0] in ":|":
                raise source.error(token.start(), f"expected a newline, got '{token[1]}'")
            paths.append(self._path(source, token, scope.variable))
        if not paths:
            raise source.error(start, "expected a path")
        return PathList(source, start, end, paths)

    def _rule(
        self, source: Source, scope: Scope, start: int, name: str, block: list[Binding]
    ) -> None:
        if name in scope.rules:
            raise source.error(start, f"duplicate rule '{name}'")
        bindings = {binding.name: binding for binding in block}
        for binding in block:
            if binding.name not in _RULE_KEYS:
                raise source.error(binding.start, f"unexpected variable '{binding.name}'")
            binding.value = None
            binding.pieces = syntax.pieces(source.text, binding.start, binding.end)
        given = {key for key, binding in bindings.items() if binding.pieces}
        if "command" not in given:
            raise source.error(start, "expected a 'command =' line")
        if len(given & {"rspfile", "rspfile_content"}) == 1:
            raise source.error(start, "rspfile and rspfile_content need to be both specified")
        scope.rules[name] = Rule(name, bindings, sum(len(binding.pieces) for binding in block))

    def _pool(
        self, source: Source, scope: Scope, start: int, name: str, block: list[Binding]
    ) -> None:
        if name in self.pools:
            raise source.error(start, f"duplicate pool '{name}'")
        if not block:
            raise source.error(start, "expected a 'depth =' line")
        for depth in self._variables(block, scope).values():
            if depth.name != "depth" or not (depth.value or "").strip().isdigit():
                raise source.error(depth.start, "expected 'depth =' and a number")
        self.pools.add(name)

    def _default(self, statement: PathList) -> None:
        for path in statement.paths:
            if path not in self.outputs and all(
                path not in edge.statement.paths for edge in self.manifest.edges
            ):
                raise statement.source.error(statement.start, f"unknown target '{path}'")
        self.manifest.defaults.append(statement)

    def _include(self, statement: PathList, scope: Scope, within: tuple[str, ...]) -> None:
        source, start, _, paths = statement
        path = Path(os.path.normpath(self.manifest.directory / paths[0]))
        self.includes += 1
        if len(paths) > 1:
            raise source.error(start, "expected one path")
        if os.path.realpath(path) in within:
            raise source.error(start, f"'{paths[0]}' includes itself")
        if len(within) > MAX_INCLUDE_DEPTH or self.includes > MAX_INCLUDES:
            cause = f"includes are over {MAX_INCLUDE_DEPTH} deep or {MAX_INCLUDES:,} in number"
            raise source.error(start, cause)
        try:
            included = self.read(path)
        except OSError as error:
            raise source.error(start, f"loading '{paths[0]}': {error.strerror}") from None
        self.parse_file(included, scope, within)

    def _edge(
        self, statement: PathList, scope: Scope, block: list[Binding], block_end: int
    ) -> None:
        source, start, end, paths = statement
        bindings = self._variables(block, scope)

        def lookup(name: str) -> Binding | None:
            return bindings.get(name) or scope.variable(name)

        marks: dict[str, int] = {}  # how many paths came before each separator
        rule: Rule | None = None
        for token in syntax.PATH_TOKEN.finditer(source.text, start, end):
            word = token[1]
            if word[0] in ":|":
                self._separator(source, token, marks, len(paths))
            elif ":" in marks and rule is None:
                rule = scope.rule(word)
                if rule is None or len(marks) > 1 + ("out|" in marks):
                    raise source.error(token.start(), f"unknown build rule '{word}'")
            else:
                paths.append(self._path(source, token, lookup))
        if rule is None:
            raise source.error(end, "expected a rule name" if ":" in marks else "expected ':'")

        self._spend(rule.pieces * _PIECE_COST, source, start)
        edge = Edge(rule, scope, statement, block_end)
        edge.bindings = bindings
        colon = marks[":"]
        inputs_end = marks.get("||", marks.get("|@", len(paths)))
        edge.outputs = paths[:colon]
        edge.explicit_outputs = marks.get("out|", colon)
        edge.inputs = paths[colon:inputs_end]
        if "||" in marks:
            edge.order_only = paths[inputs_end : marks.get("|@")]
        edge.explicit_inputs = marks.get("|", inputs_end) - colon
        for output in edge.outputs:
            if output in self.outputs:
                raise source.error(start, f"multiple rules generate {output}")
            self.outputs.add(output)
        if edge.binding("pool") and edge.value("pool") not in self.pools:
            raise source.error(start, f"unknown pool name '{edge.value('pool')}'")
        self.manifest.edges.append(edge)

    def _separator(
        self, source: Source, token: re.Match[str], marks: dict[str, int], count: int
    ) -> None:
        word = token[1]
        if ":" not in marks:
            name = "out|" if word == "|" else word
            in_place = name not in marks and (word == "|" or (word == ":" and count > 0))
        else:
            name = word
            in_place = word != ":" and not any(
                later in marks for later in _INPUT_SEPARATORS[_INPUT_SEPARATORS.index(word) :]
            )
        if not in_place:
            raise source.error(token.start(), f"unexpected '{word}' ($ also escapes ':')")
        marks[name] = count

    def evaluate_commands(self) -> None:
        """Evaluate commands. This comes last, since rules see the final value of each variable."""
        edges = [edge for edge in self.manifest.edges if edge.rule.bindings]
        one_per_rule = {edge.rule.name: edge for edge in edges}.values()
        windows = any(_WINDOWS_COMMAND.match(edge.value("command")) for edge in one_per_rule)
        self.manifest.windows = windows = windows or WINDOWS
        for edge in edges:
            place = edge.statement
            self._spend(edge.evaluate(windows), place.source, place.start)
        if self.expanded > 3 * self.bytes_read:
            self._limit_words(edges)

    def _limit_words(self, edges: list[Edge]) -> None:
        """Each word of a command takes far more memory than its characters."""
        limit = MAX_EXTRA_WORDS + self.bytes_read // 4
        words = 0
        for edge in edges:
            words += sum(map(edge.full_command.count, " \t;&|()<>,"))
            if words > limit:
                cause = f"the manifest expands to more than {limit:,} words"
                raise edge.statement.source.error(edge.statement.start, cause)
