"""Changes a Python file so that it uses the successors of removed names.

Scopes are not followed. So a name is used or imported only if it has one meaning in the whole file,
and any other use is left and listed.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from typing import Container

from ninjafix.sources.name_uses import bound_names, imported_name, names_in
from ninjafix.sources.old_names.supply import is_imported
from ninjafix.sources.old_names.table import MODULE, SUCCESSORS
from ninjafix.sources.patch.python_text import PythonText
from ninjafix.system.python_source import parse_python

_APEX = ("apex", "apex.amp")  # these stay modules, so that a real apex is still used
_OF_A_VERSION = re.compile(r"(?i)version|PY[23]|hasattr")


class _Unclear(Exception):
    pass


class NamePatch:
    """`absent` are the names to replace. `compat` is the module that will have the stand-ins."""

    def __init__(self, source: bytes, absent: Container[str], compat: str) -> None:
        self.stand_ins: set[str] = set()
        self.left: list[tuple[int, str]] = []  # each line and name that it cannot change
        self._text = text = PythonText(source)
        self._compat = compat
        self._absent = absent
        self._meanings = _meanings(text.tree)
        self._imports: dict[str, int] = {}  # each with the line of its first use
        self._changed: set[ast.AST] = set()  # the variables of the attributes that were replaced
        uses = {node: name for node, name in names_in(text.tree) if name in absent}
        owners = {node.value for node in uses if isinstance(node, ast.Attribute)}
        # Attributes come first, since an import must stay while one of them needs it.
        for node in sorted(set(uses) - owners, key=lambda n: (isinstance(n, ast.stmt), n.lineno)):
            needed = set(self.stand_ins)
            try:
                self._change(node, uses[node])
            except _Unclear:
                self.stand_ins = needed
                self.left.append((node.lineno, uses[node]))
        for statement, line in self._imports.items():
            text.add_import(statement, line)
        self.result = text.result()
        if uses and not parse_python(self.result):
            self.result = source
            self.left = [(node.lineno, name) for node, name in uses.items()]

    def _change(self, node: ast.expr | ast.stmt, name: str) -> None:
        if name not in SUCCESSORS:
            raise _Unclear
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            self._change_import(node)
        elif isinstance(node, ast.Attribute) and not name.startswith(_APEX):
            start, end = self._text.span(node)
            root = _root_of(node)
            is_there = self._text.data[start:end].endswith(
                node.attr.encode()
            )  # not in all f-strings
            if not is_there or len(self._meanings[root.id]) > 1 or SUCCESSORS[name] == MODULE:
                raise _Unclear
            self._text.replace(start, end, self._expression(node, SUCCESSORS[name]))
            self._changed.add(root)

    def _expression(self, node: ast.Attribute, successor: str) -> str:
        if successor.startswith("."):
            name = self._stand_in(node, successor[1:])
            self._import(node, name, f"from {self._compat} import {name}", f"{self._compat}.{name}")
            return name
        if not is_imported(successor):
            words = [
                w for w in re.findall(r"(?<![-\w])\w+", successor) if w not in ("True", "False")
            ]
            if not any(self._meanings[word] or self._meanings["*"] for word in words):
                return successor
            self._import(node, "builtins", "import builtins", "builtins")
            return re.sub(rf"\b({'|'.join(words)})\b", r"builtins.\1", successor)
        root = _root_of(node).id
        top, dot, rest = successor.partition(".")
        # NumPy and torch load their submodules themselves.
        if self._meanings[root] == {top} and (top in ("numpy", "torch") or "." not in rest):
            return root + dot + rest
        self._import(node, top, f"import {_module_of(successor)}", top)
        return successor

    def _import(self, node: ast.expr, local: str, statement: str, meaning: str) -> None:
        if self._meanings[local] - {meaning}:
            raise _Unclear
        self._imports.setdefault(statement, node.lineno)

    def _stand_in(self, node: ast.expr | ast.stmt, name: str) -> str:
        """A branch for another version may never run, and must not bring a new import."""
        tests = (
            each for each in ast.walk(self._text.tree) if isinstance(each, (ast.If, ast.IfExp))
        )
        around = (each.test for each in tests if node in ast.walk(each))
        if not self._compat or any(_OF_A_VERSION.search(ast.dump(test)) for test in around):
            raise _Unclear
        self.stand_ins.add(name)
        return name

    def _change_import(self, node: ast.Import | ast.ImportFrom) -> None:
        groups: dict[str, list[str]] = {}
        for alias in node.names:
            start, item = self._imported(node, alias)
            groups.setdefault(start, []).extend(filter(None, [item]))
        statements = [start + ", ".join(items) for start, items in groups.items() if items]
        self._text.replace_statement(node, statements)

    def _imported(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[str, str]:
        """Return the start of a statement, and what it lists for this name."""
        name = imported_name(node, alias)
        local = alias.asname or alias.name
        owner, _, last = name.rpartition(".")
        if name not in self._absent:
            if isinstance(node, ast.Import):
                return "import ", _as(name, local)
            moved = SUCCESSORS.get(owner, MODULE) if owner in self._absent else owner
            if moved == MODULE:
                raise _Unclear
            return f"from {moved} import ", _as(last, local)
        successor = SUCCESSORS.get(name)
        if successor is None:
            raise _Unclear
        if name in _APEX:
            self._stand_in(node, "apex")
            wanted = "apex" if "." in local else last
            return f"from {self._compat} import ", _as(wanted, local.partition(".")[0])
        if successor == MODULE:
            return "import ", self._in_place_of_module(local)
        if successor.startswith("."):
            return f"from {self._compat} import ", _as(self._stand_in(node, successor[1:]), local)
        if (
            successor.isidentifier()
            and not is_imported(successor)
            and successor not in ("True", "False")
        ):
            return "from builtins import ", _as(successor, local)
        if not is_imported(successor):
            return f"{local} = ", successor
        if "." in local:
            return "import ", successor
        module, _, member = successor.rpartition(".")
        return f"from {module} import " if module else "import ", _as(member, local)

    def _in_place_of_module(self, local: str) -> str:
        """Each use of a member was changed by itself. `import torch._six` also gave torch."""
        top = local.partition(".")[0]
        tree = self._text.tree
        if "." in local:
            imports = (
                alias for each in tree.body if isinstance(each, ast.Import) for alias in each.names
            )
            return "" if any(each.name == top and not each.asname for each in imports) else top
        variables = {each for each in ast.walk(tree) if getattr(each, "id", "") == top}
        if variables - self._changed:
            raise _Unclear
        return ""


def _meanings(tree: ast.Module) -> dict[str, set[str]]:
    """For each name, the modules and members that it is imported as, and "" if it is assigned."""
    found: dict[str, set[str]] = defaultdict(set)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for local, meaning in bound_names(ast.Module([node], [])).items():
                found[local].add(meaning)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found[node.id].add("")
        elif isinstance(node, ast.arg):
            found[node.arg].add("")
        elif isinstance(
            node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler)
        ):
            found[node.name or ""].add("")
    return found


def _root_of(node: ast.expr) -> ast.Name:
    return next(each for each in ast.walk(node) if isinstance(each, ast.Name))


def _as(name: str, local: str) -> str:
    return name if name == local else f"{name} as {local}"


def _module_of(successor: str) -> str:
    owner, _, last = successor.rpartition(".")
    is_module = not owner or last in ("abc", "overrides") or last.startswith("_")
    return successor if is_module else owner
