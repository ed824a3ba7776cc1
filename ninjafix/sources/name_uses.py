"""Finds where a Python file uses removed names, without running it."""

from __future__ import annotations

import ast
import re
from pathlib import Path
from typing import Iterator, NamedTuple

from ninjafix.sources.old_names.probes import is_probe
from ninjafix.sources.old_names.table import SUCCESSORS, is_removed
from ninjafix.system.files import StrPath, read_or_empty
from ninjafix.system.python_source import MAX_BYTES, parse_python

FOLDER = Path(__file__).with_name("old_names")
PACKAGE = "_ninjafix_names"  # its name in the user's Python
_LIBRARIES = "|".join({name.partition(".")[0] for name in SUCCESSORS})


class Use(NamedTuple):
    """A line that was given a removed name. `project` is as `old_names.projects` has it."""

    project: str
    file: str
    line: int
    name: str


def names_in_file(path: StrPath) -> list[str]:
    tree = _tree_of(path)
    return [name for _, name in names_in(tree)] if tree else []


def _tree_of(path: StrPath) -> ast.Module | None:
    source = read_or_empty(Path(path), MAX_BYTES)
    return parse_python(source) if re.search(_LIBRARIES.encode(), source) else None


def names_in(tree: ast.Module) -> Iterator[tuple[ast.expr | ast.stmt, str]]:
    """Yield each import or attribute that needs a removed name, with that name."""
    for node in _imports(tree):
        for alias in node.names:
            old = _old_part(imported_name(node, alias))
            if old and not is_probe(tree, node.lineno, ""):
                yield node, old
    bound = bound_names(tree)
    for each in ast.walk(tree):
        if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Load):
            name = _full_name(each, bound)
            if is_removed(name) and not is_probe(tree, each.lineno, each.attr):
                yield each, name


def names_set_in(path: StrPath) -> set[str]:
    """Return the removed names that a file puts back itself, perhaps with another meaning."""
    tree = _tree_of(path) or ast.Module([], [])
    stored = (
        n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)
    )
    bound = bound_names(tree)
    return {name for name in (_full_name(node, bound) for node in stored) if is_removed(name)}


def bound_names(tree: ast.Module) -> dict[str, str]:
    """Return the full name of what each import binds."""
    bound = {}
    for node in _imports(tree):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            is_whole = alias.asname or isinstance(node, ast.ImportFrom)
            bound[alias.asname or top] = imported_name(node, alias) if is_whole else top
    return bound


def _imports(tree: ast.Module) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in ast.walk(tree) if isinstance(node, (ast.Import, ast.ImportFrom))]


def imported_name(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    if isinstance(node, ast.Import):
        return alias.name
    return f".{alias.name}" if node.level else f"{node.module}.{alias.name}"


def _old_part(name: str) -> str:
    """A name may be a member of a removed module."""
    return next(filter(is_removed, (name, name.rpartition(".")[0])), "")


def _full_name(node: ast.expr, bound: dict[str, str]) -> str:
    ending = ""
    while isinstance(node, ast.Attribute):
        ending = f".{node.attr}{ending}"
        node = node.value
    return bound.get(getattr(node, "id", ""), "") + ending
