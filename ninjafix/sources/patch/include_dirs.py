"""Makes a setup.py's include folders absolute, since ninja runs in another folder."""

from __future__ import annotations

import ast

from ninjafix.sources.name_uses import bound_names
from ninjafix.sources.patch.python_text import PythonText


def with_absolute_includes(source: bytes) -> bytes:
    text = PythonText(source)
    keywords = (node for node in ast.walk(text.tree) if isinstance(node, ast.keyword))
    values = [each.value for each in keywords if each.arg == "include_dirs"]
    for value in values:
        if isinstance(value, ast.List) and not any(isinstance(e, ast.Starred) for e in value.elts):
            for item in value.elts:
                _wrap(text, item, "os.path.abspath(", ")")
        else:
            _wrap(text, value, "list(map(os.path.abspath, ", "))")
    if values and "os" not in bound_names(text.tree):
        text.add_import("import os", min(value.lineno for value in values))
    return text.result()


def _wrap(text: PythonText, node: ast.expr, before: str, after: str) -> None:
    start, end = text.span(node)
    text.replace(start, start, before)
    text.replace(end, end, after)
