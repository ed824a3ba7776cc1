"""The text of a small module with the stand-ins that a patched project needs."""

from __future__ import annotations

import ast
import re
from typing import Collection

from ninjafix.sources.name_uses import FOLDER
from ninjafix.sources.old_names.table import SUCCESSORS

NAME = "compat"

_APEX = """try:
    import apex
except ImportError:
    apex = types.SimpleNamespace()
try:
    from apex import amp
except ImportError:  # enough for programs that leave mixed precision off
    amp = apex.amp = types.SimpleNamespace(
{}    )"""


def compat_module(stand_ins: Collection[str]) -> str:
    source = (FOLDER / "stand_ins.py").read_text("utf-8")
    body = ast.parse(source).body
    texts = {_defined(node): _with_decorators(source, node) for node in body if _defined(node)}
    prefix = "apex.amp."
    amp = {old[len(prefix) :]: new[1:] for old, new in SUCCESSORS.items() if old.startswith(prefix)}
    texts["apex"] = _APEX.format("".join(f"        {old}={new},\n" for old, new in amp.items()))
    needed = list(stand_ins)
    for name in needed:  # the list grows as we go
        used = {each.id for each in ast.walk(ast.parse(texts[name])) if isinstance(each, ast.Name)}
        needed += sorted(used.intersection(texts).difference(needed))
    code = "\n\n\n".join(text for name, text in texts.items() if name in needed)
    modules = [node.names[0].name for node in body if isinstance(node, ast.Import)] + ["types"]
    imports = [
        f"import {each}" for each in modules if re.search(rf"\b{each.split('.')[0]}\.", code)
    ]
    typing = [name for name in ("Any", "Iterator") if name in code]
    if typing:
        imports.append(f"from typing import {', '.join(typing)}")
    summary = '"""What this project uses, and its libraries have removed."""'
    return "\n".join([summary, "", *imports, "", "", code, ""])


def _defined(node: ast.stmt) -> str:
    target = node.targets[0] if isinstance(node, ast.Assign) else node
    return getattr(target, "id", None) or getattr(target, "name", "")


def _with_decorators(source: str, node: ast.stmt) -> str:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return "\n".join(source.splitlines()[first - 1 : node.end_lineno])
