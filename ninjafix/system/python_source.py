"""Reads Python source without running it. It may be damaged, or for another Python."""

from __future__ import annotations

import ast
import contextlib
import warnings
from pathlib import Path
from typing import Any

from ninjafix.system.files import read_or_empty

MAX_BYTES = 1 << 20


def parse_python(source: bytes) -> ast.Module | None:
    if len(source) >= MAX_BYTES:
        return None  # it was cut short, and a part could parse
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the author's escape sequences
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def statements_in(file: str | Path) -> list[ast.stmt]:
    """Return a file's top-level statements, or none if it does not parse."""
    tree = parse_python(read_or_empty(file, MAX_BYTES))
    return tree.body if tree else []


def constants_in(statements: list[ast.stmt]) -> dict[str, Any]:
    """Return the variables that are assigned a literal."""
    found = {}
    for node in statements:
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                with contextlib.suppress(ValueError, TypeError):
                    found[target.id] = ast.literal_eval(node.value)
    return found
