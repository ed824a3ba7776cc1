"""Finds Python code that builds its GPU half at import, and only where it sees a GPU."""

from __future__ import annotations

import ast
import re
from typing import Iterable, Iterator

from ninjafix.sources.preprocessor import MAX_SOURCE_BYTES
from ninjafix.system.files import read_or_empty
from ninjafix.system.python_source import statements_in

_ASKS_FOR_GPU = re.compile(r"'(is_available|device_count)'")
_GPU_SOURCES = re.compile(r"\.cu'|arg='(cuda_)?sources'")


def unbuilt_gpu_code(files: Iterable[str]) -> Iterator[str]:
    """Yield `file:line` for each such place."""
    for file in files:
        if not file.endswith(".py") or b"cpp_extension" not in read_or_empty(
            file, MAX_SOURCE_BYTES
        ):
            continue
        nodes = (node for statement in statements_in(file) for node in ast.walk(statement))
        tests = (node for node in nodes if isinstance(node, ast.If))
        yield from (f"{file}:{node.lineno}" for node in tests if _guards_gpu_code(node))


def _guards_gpu_code(node: ast.If) -> bool:
    is_guard = _ASKS_FOR_GPU.search(ast.dump(node.test))
    return bool(is_guard and _GPU_SOURCES.search(ast.dump(node)))
