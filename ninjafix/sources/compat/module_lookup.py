"""Finds Python code that expects torch's `load()` to leave the module in `sys.modules`.

Python did that for modules of pybind11 2. With pybind11 3 the build succeeds, and the import fails.
"""

from __future__ import annotations

import ast
import os
import re
import warnings
from glob import escape, glob
from pathlib import Path

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import MAX_SOURCE_BYTES, code_of
from ninjafix.system.cache import memoize
from ninjafix.system.files import read_or_empty

_DEPTH = 3  # the most folders between a source and the Python file that loads it
_MAX_FOLDERS = 200
_LOADERS = ("load", "load_inline")
_IMPORTERS = ("import_module", "__import__")


def import_after_load(unit: Unit, module: str, build_dir: Path) -> str:
    """Return `file:line: code` of an import that would miss this source's module, or ""."""
    if not _defines_unregistered_module(unit):
        return ""
    source = Path(os.path.normpath(unit.source))
    places = _originals(source) if build_dir in source.parents else [source]
    folders = (folder for place in places for folder in list(place.parents)[:_DEPTH])
    imports = (
        each for folder in folders for file in _loaders_in(folder) for each in _imports(file)
    )
    return next((line for name, line in imports if name in ("", module)), "")


def _originals(copy: Path) -> list[Path]:
    """Some loaders copy the sources into the build folder. Find them in the running program."""
    # Under `run`, our parent is that program, and our own folder is the build's.
    parent = f"/proc/{os.getppid()}"
    start = os.path.realpath(f"{parent}/cwd" if os.path.isdir(f"{parent}/cwd") else os.curdir)
    words = os.fsdecode(read_or_empty(f"{parent}/cmdline", MAX_SOURCE_BYTES)).split("\0")
    scripts = [os.path.dirname(word) for word in words if word.endswith(".py")]
    roots = [os.getcwd(), *scripts, *os.environ.get("PYTHONPATH", "").split(os.pathsep), ""]
    found = (
        os.path.join(folder, copy.name)
        for root in dict.fromkeys(os.path.normpath(os.path.join(start, root)) for root in roots)
        for folder in _packages_in(root)
    )
    content = read_or_empty(copy, MAX_SOURCE_BYTES)
    return [Path(f) for f in found if content and read_or_empty(f, MAX_SOURCE_BYTES) == content]


@memoize
def _packages_in(root: str, depth: int = _DEPTH) -> list[str]:
    """Return a folder and its subfolders. Only Python packages are entered, and so no data set."""
    found = [root]
    for folder in glob(os.path.join(escape(root), "*", ""))[:_MAX_FOLDERS]:
        if depth > 1 and os.path.isfile(f"{folder}__init__.py"):
            found += _packages_in(folder, depth - 1)
        else:
            found.append(folder)
    return found


def _defines_unregistered_module(unit: Unit) -> bool:
    common = code_of(unit.find("pybind11/detail/common.h") or "")
    major = re.search(r"define\s+PYBIND11_VERSION_MAJOR\s+(\d+)", common)
    return bool(major and int(major[1]) >= 3 and "PYBIND11_MODULE" in code_of(unit.source))


@memoize
def _loaders_in(folder: Path) -> list[str]:
    files = sorted(glob(os.path.join(escape(str(folder)), "*.py")))
    return [file for file in files if b"cpp_extension" in read_or_empty(file, MAX_SOURCE_BYTES)]


@memoize
def _imports(path: str) -> list[tuple[str, str]]:
    """Return the imports that follow a load(): (name or "", the line)."""
    data = read_or_empty(path, MAX_SOURCE_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the user's escape sequences
            nodes = list(ast.walk(ast.parse(data)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    loads = [node.lineno for node in nodes if isinstance(node, ast.Call) and _loads_module(node)]
    if not loads:
        return []
    # Where the result is kept, an import of a computed name is probably of something else.
    is_dropped = any(isinstance(node, ast.Expr) and _loads_module(node.value) for node in nodes)
    lines = data.splitlines()
    found = []
    for node in nodes:
        if isinstance(node, (ast.Call, ast.Import, ast.ImportFrom)) and node.lineno > min(loads):
            code = lines[node.lineno - 1].decode(errors="replace").strip()
            names = [name for name in _imported(node) if name or is_dropped]
            found += [(name, f"{path}:{node.lineno}: {code}") for name in names]
    return found


def _loads_module(node: ast.expr) -> bool:
    if not (isinstance(node, ast.Call) and _function(node) in _LOADERS):
        return False
    # A library of operators is loaded for its effect, and has no module.
    return not any(keyword.arg == "is_python_module" for keyword in node.keywords)


def _imported(node: ast.Call | ast.Import | ast.ImportFrom) -> list[str]:
    """Return the modules that a statement or call imports, with "" for a computed name."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [node.module] if node.module else []
    if _function(node) not in _IMPORTERS or not node.args:
        return []
    return [str(node.args[0].value) if isinstance(node.args[0], ast.Constant) else ""]


def _function(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")
