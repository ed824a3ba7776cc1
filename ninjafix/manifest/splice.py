"""Writes edits to evaluated commands back into the manifest's text, and checks the result."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from functools import lru_cache
from itertools import accumulate, chain
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence, Tuple

from ninjafix.command.words import Edit, apply_edits, same_words
from ninjafix.manifest import syntax
from ninjafix.manifest.graph import FILE_VARIABLES, Binding, Edge, Manifest, PathList, canonical
from ninjafix.manifest.parser import parse
from ninjafix.manifest.syntax import Piece, Source
from ninjafix.model.errors import ManifestError
from ninjafix.system.text import encode

Move = Callable[[str], str]


# The change that one edge needs in one binding: the binding; text edits from its start (none if it
# must stay the same); the edge's variable that uses it; and the edits to that variable's value.
_Change = Tuple[Binding, Tuple[Edit, ...], str, Sequence[Edit]]


def splice(manifest: Manifest, edits: Mapping[Edge, Sequence[Edit]], move: Move | None) -> Manifest:
    """Return the manifest with these edits to its commands, and `move` applied to its paths."""
    if not (edits or move or manifest.corrected):
        return manifest
    # Try small edits to variables first. Overriding whole commands works for any manifest.
    for plan in (_splice_bindings, _override_commands):
        splices: dict[Source, list[Edit]] = defaultdict(list)
        for source, edit in chain(plan(manifest, edits), _move_paths(manifest, move)):
            splices[source].append(edit)
        contents = {
            path: encode(apply_edits(source.text, sorted(dict.fromkeys(splices[source]))))
            for path, source in manifest.sources.items()
        }
        try:
            edited = parse(manifest.path, contents, manifest.directory)
        except ManifestError:
            continue
        if _is_intended(manifest, edited, edits, move or str):
            return edited
    raise ManifestError(f"{manifest.path}: cannot be edited without changing more than was meant")


def _is_intended(
    old: Manifest, new: Manifest, edits: Mapping[Edge, Sequence[Edit]], move: Move
) -> bool:
    for before, after in zip(old.edges, new.edges):
        intended = apply_edits(before.full_command, edits.get(before, ()))
        if not same_words(after.full_command, intended, old.windows):
            return False
        paths = before.statement.paths
        if after.statement.paths != (paths if move is str else [canonical(move(p)) for p in paths]):
            return False
    return len(old.edges) == len(new.edges)


def _splice_bindings(
    manifest: Manifest, edits: Mapping[Edge, Sequence[Edit]]
) -> Iterator[tuple[Source, Edit]]:
    """Edit a binding if all its edges need the same change. Otherwise override it on each edge."""
    wanted: dict[Binding, set[tuple[Edit, ...]]] = defaultdict(set)
    changes: list[tuple[Edge, _Change]] = []
    for edge in manifest.edges:
        for change in _changes(edge, edits.get(edge, ()), manifest.windows):
            wanted[change[0]].add(change[1])
            if change[1]:
                changes.append((edge, change))

    disputed: dict[Edge, dict[str, Sequence[Edit]]] = defaultdict(dict)
    for edge, (binding, _, name, own) in changes:
        if len(wanted[binding]) > 1:
            disputed[edge][name] = own
    for edge, variables in disputed.items():
        yield from _overrides(edge, variables, manifest.windows)
    for edge, (binding, splices, name, _) in changes:
        if name not in disputed.get(edge, ()):
            for start, end, text in splices:
                yield binding.source, (binding.start + start, binding.start + end, text)


def _override_commands(
    manifest: Manifest, edits: Mapping[Edge, Sequence[Edit]]
) -> Iterator[tuple[Source, Edit]]:
    for edge, edge_edits in edits.items():
        yield from _overrides(edge, dict(_by_key(edge, edge_edits)), manifest.windows)


def _by_key(edge: Edge, edits: Sequence[Edit]) -> list[tuple[str, Sequence[Edit]]]:
    """Split edits to the full command into edits to the command and to its response file."""
    if not edge.response:
        return [("command", edits)]
    seam = len(edge.command) + 1
    later = [(max(a - seam, 0), b - seam, text) for a, b, text in edits if b >= seam]
    return [("command", [edit for edit in edits if edit[1] < seam]), ("rspfile_content", later)]


def _overrides(
    edge: Edge, edits: Mapping[str, Sequence[Edit]], windows: bool
) -> Iterator[tuple[Source, Edit]]:
    source = edge.statement.source
    for name, variable_edits in edits.items():
        value = syntax.escape(apply_edits(edge.value(name, windows), variable_edits))
        own = edge.bindings.get(name)
        if own:
            yield source, (own.start, own.end, value)
        else:
            yield source, (edge.end, edge.end, f"  {name} = {value}{source.newline}")


def _changes(edge: Edge, all_edits: Sequence[Edit], windows: bool) -> Iterator[_Change]:
    """Assign each edit to the innermost binding that contains all of it."""
    pending = [(edge.binding(key), edits, key, edits) for key, edits in _by_key(edge, all_edits)]
    unchanged: set[Binding] = set()
    while pending:
        binding, edits, variable, variable_edits = pending.pop()
        if binding is None or (not edits and binding in unchanged):
            continue
        if not edits:
            unchanged.add(binding)
        if not binding.pieces:
            yield binding, _escaped(tuple(edits)), variable, variable_edits
            continue
        in_rule = binding.value is None
        texts = edge.texts(binding, windows) if in_rule else binding.texts()
        inner, own = _distribute(binding, tuple(map(len, texts)), tuple(edits))
        value = "".join(texts) if own else ""
        splices = [
            (left, right, syntax.escape(value[before] + text + value[after]))
            for left, right, before, text, after in own
        ]
        yield binding, tuple(splices), variable, variable_edits
        for index, name, handed in inner:
            mine = edge.bindings.get(name) if in_rule else None
            if mine and not (handed or mine.pieces):
                continue  # no other edge uses this variable
            used = edge.binding(name) if in_rule else binding.uses[index]
            if used:
                route = (name, handed) if in_rule else (variable, variable_edits)
                pending.append((used, handed, *route))


@lru_cache(maxsize=256)
def _escaped(edits: tuple[Edit, ...]) -> tuple[Edit, ...]:
    """Escape edits for a binding that is plain text, and merge adjacent ones."""
    splices: list[Edit] = []
    for start, end, text in edits:
        before = splices.pop() if splices and splices[-1][1] == start else (start, start, "")
        splices.append((before[0], end, before[2] + syntax.escape(text)))
    return tuple(splices)


class _Part(NamedTuple):
    """A piece of a binding, and where its text stands in the binding's value."""

    start: int
    end: int
    piece: Piece


@lru_cache(maxsize=256)
def _distribute(
    binding: Binding, lengths: tuple[int, ...], edits: tuple[Edit, ...]
) -> tuple[list[tuple[int, str, list[Edit]]], list[tuple[int, int, slice, str, slice]]]:
    """Split edits into those inside a variable and those to the binding's own text.

    An edit that covers part of a variable must write out the rest of its value, given as slices.
    """
    ends = list(accumulate(lengths))
    parts = [_Part(end - size, end, p) for end, size, p in zip(ends, lengths, binding.pieces)]
    inner: dict[int, list[Edit]] = {i: [] for i, part in enumerate(parts) if part.piece.variable}
    own = []
    for start, end, text in edits:
        first = last = bisect_left(ends, max(end, 1))
        while parts[first].start > start:
            first -= 1
        tail = parts[last]
        if not text and last in inner and start + 1 == tail.start:
            # Also remove the space before a removed word, unless it is in another binding.
            first = last
            start = tail.start
        head = parts[first]
        is_files = tail.piece.variable in FILE_VARIABLES
        if first == last and last in inner and not is_files:
            inner[last].append((start - tail.start, end - tail.start, text))
        elif not (first == last and is_files and start < end):  # those follow from moved paths
            left, kept_from = _cut(head, start, head.piece.start, head.start)
            right, kept_to = _cut(tail, end, tail.piece.end, tail.end)
            place = left - binding.start, right - binding.start
            own.append((*place, slice(kept_from, start), text, slice(end, kept_to)))
    named = [(i, parts[i].piece.variable, handed) for i, handed in inner.items()]
    is_rules = binding.value is None  # $in and $out are built in only inside a rule
    return [each for each in named if not (is_rules and each[1] in FILE_VARIABLES)], own


def _cut(part: _Part, position: int, file_boundary: int, value_boundary: int) -> tuple[int, int]:
    """Return the boundary of an edit as two offsets: in the file, and in the value."""
    if position == part.end:
        return part.piece.end, position
    if position == part.start:
        return part.piece.start, position
    if part.piece.variable:
        return file_boundary, value_boundary
    return part.piece.start + position - part.start, position


def _move_paths(manifest: Manifest, move: Move | None) -> Iterator[tuple[Source, Edit]]:
    if not move:
        return
    statements: list[PathList] = [edge.statement for edge in manifest.edges] + manifest.defaults
    for source, start, end, paths in statements:
        if all(move(path) == path for path in paths):
            continue
        tokens = list(syntax.PATH_TOKEN.finditer(source.text, start, end))
        named = [
            token
            for before, token in zip([None, *tokens], tokens)
            if token[1][0] not in ":|" and not (before and before[1] == ":")
        ]
        for token, path in zip(named, paths):
            if move(path) != path:
                yield source, (*token.span(1), syntax.escape_path(move(path)))
