"""Finds the modules that a package's Python files import unconditionally, without running them."""

from __future__ import annotations

import ast
import os
import re
from itertools import accumulate, islice
from pathlib import Path
from typing import Iterable, Iterator, Mapping, NamedTuple

from ninjafix.system.cache import memoize
from ninjafix.system.files import read_or_empty, read_text
from ninjafix.system.python_source import MAX_BYTES, parse_python

MAX_FILES = 300

_IMPORT_LINE = re.compile(rb"\n(?:import|from)\b")
_DEFINITION = re.compile(rb"\n(?:def |class |@)")
_COMPILED_NAME = re.compile(r"_C(?:_\w+)?|_ext|\w*_(?:cuda|cpu|gpu|ext|cpp|kernels?|backend)")


class Import(NamedTuple):
    module: str  # its full name
    base: Path | None  # its path without a suffix; None if it is not in this distribution
    file: Path  # that imports it


def imports_at_start(modules: Mapping[str, Path]) -> list[Import]:
    """Return what importing the top-level `modules` is sure to import."""
    found: list[Import] = []
    pending = list(modules)
    seen = set(modules)
    for name in islice(pending, MAX_FILES):  # the list grows as we go
        for each in _imports_of(name, modules):
            found.append(each)
            if each.base:
                parents = list(accumulate(each.module.split("."), "{}.{}".format))
                pending += [parent for parent in parents if parent not in seen]
                seen.update(parents)
    return found


def imports_anywhere(modules: Mapping[str, Path], files: Iterable[str]) -> Iterator[Import]:
    """Yield the imports of a package's own `_C` or `_ext`, from any of its files."""
    for file in (Path(file) for file in files if file.endswith(".py")):
        if re.search(r"\b(_C|_ext)\b", read_text(file)):
            for top in (name for name, base in modules.items() if base in file.parents):
                parts = file.relative_to(modules[top]).with_suffix("").parts
                name = ".".join([top, *(part for part in parts if part != "__init__")])
                found = _imports_of(name, modules)
                yield from (i for i in found if i.base and i.base.name in ("_C", "_ext"))


def is_missing(each: Import, paths: Iterable[str], suffixes: Iterable[str]) -> bool:
    """Whether this is a compiled module, by its name, and no file provides it."""
    top, _, rest = each.module.partition(".")
    if not _COMPILED_NAME.fullmatch(each.module.rpartition(".")[2]) or (rest and not each.base):
        return False
    bases = [each.base] if each.base else [Path(path, top) for path in paths]
    return not any(
        os.path.exists(f"{b}{end}") for b in bases for end in ("", ".py", ".pyc", *suffixes)
    )


def _source(name: str, modules: Mapping[str, Path]) -> Path | None:
    base = _base(name, modules)
    files = [base / "__init__.py", Path(f"{base}.py")] if base else []
    return next(filter(os.path.isfile, files), None)


def _base(name: str, modules: Mapping[str, Path]) -> Path | None:
    top, *rest = name.split(".")
    return modules[top].joinpath(*rest) if top in modules else None


def _opening_statements(file: Path) -> list[ast.stmt]:
    """Return the statements up to its last import. Parsing the rest would slow `check`."""
    source = read_or_empty(file, MAX_BYTES)
    last = max((line.end() for line in _IMPORT_LINE.finditer(source)), default=0)
    rest = _DEFINITION.search(source, last)
    # A cut inside a string does not parse.
    tree = (rest and parse_python(source[: rest.start()])) or parse_python(source)
    return tree.body if tree else []


def _imports_of(name: str, modules: Mapping[str, Path]) -> Iterator[Import]:
    file = _source(name, modules)
    if file is None:
        return
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    for node in _opening_statements(file):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = _imported_from(node, package)
            names = [parent, *_submodules(parent, node.names, modules)]
        yield from (Import(module, _base(module, modules), file) for module in names)


def _imported_from(node: ast.ImportFrom, package: str) -> str:
    start = package.rsplit(".", node.level - 1)[0] if node.level else ""
    return ".".join(filter(None, [start, node.module]))


def _submodules(parent: str, names: list[ast.alias], modules: Mapping[str, Path]) -> Iterator[str]:
    """Yield what `from parent import names` loads: modules that exist, and absent compiled ones."""
    file = _source(parent, modules)
    if not (file and file.name == "__init__.py"):
        return
    present = _modules_in(file.parent)
    for name in (alias.name for alias in names):
        if name in present or (
            _COMPILED_NAME.fullmatch(name) and not _may_define(file, parent, name)
        ):
            yield f"{parent}.{name}"


@memoize
def _may_define(file: Path, package: str, name: str) -> bool:
    """Whether a package's __init__.py may provide a name, other than as its own module."""
    tree = parse_python(read_or_empty(file, MAX_BYTES))
    if tree is None:
        return True
    names: set[object] = set()
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            is_own = isinstance(node, ast.ImportFrom) and _imported_from(node, package) == package
            names.update(each.asname if is_own else each.asname or each.name for each in node.names)
        elif isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store) or node.id == "__path__":
                names.add(node.id)
        elif isinstance(node, ast.Constant) and node.value != "*":  # as in globals()["_C"]
            names.add(node.value)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            names.add(node.name)
    return bool(names & {name, "*", "__getattr__", "__path__"})


@memoize
def _modules_in(folder: Path) -> set[str]:
    return {entry.partition(".")[0] for entry in os.listdir(folder)}
