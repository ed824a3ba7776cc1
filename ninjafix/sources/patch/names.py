"""Changes a Python file so that it uses the successors of removed names."""

from __future__ import annotations

import ast
import builtins
from typing import Container

from ninjafix.sources.name_uses import bound_names, imported_name, names_in
from ninjafix.sources.old_names.supply import is_imported
from ninjafix.sources.old_names.table import MODULE, SUCCESSORS
from ninjafix.sources.patch.python_text import PythonText

_APEX = ("apex", "apex.amp")  # these stay modules, so that a real apex is still used


class NamePatch:
    """`absent` are the names to replace. `compat` is the module that will have the stand-ins."""

    def __init__(self, source: bytes, absent: Container[str], compat: str) -> None:
        self.text = PythonText(source)
        self.compat = compat
        self.stand_ins: set[str] = set()
        self._absent = absent
        self._bound = bound_names(self.text.tree)
        self._imports: dict[str, None] = {}
        uses = [(node, name) for node, name in names_in(self.text.tree) if name in absent]
        left = [(node.lineno, name) for node, name in uses if not self._can_change(name)]
        self.left = left  # each line and name that it cannot change
        self._kept = {name.rpartition(".")[0] for _, name in left}  # so their imports stay
        nodes = {node: name for node, name in uses if self._can_change(name)}
        owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
        for node, name in nodes.items():
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self._change_import(node)
            elif node not in owners and not name.startswith(_APEX):
                self.text.replace(*self.text.span(node), self._expression(name))
        if self._imports:
            first_use = min(node.lineno for node in nodes if isinstance(node, ast.Attribute))
            self.text.add_imports(list(self._imports), first_use)

    def _can_change(self, name: str) -> bool:
        successor = SUCCESSORS.get(name)
        if successor is None:
            return False
        return bool(self.compat) or not (successor.startswith(".") or name.startswith(_APEX))

    def _expression(self, name: str) -> str:
        successor = SUCCESSORS[name]
        if successor.startswith("."):
            self.stand_ins.add(successor[1:])
            self._imports[f"import {self.compat}"] = None
            return self.compat + successor
        if not is_imported(successor):
            return self._builtin(successor)
        module = _module_of(successor)
        aliases = {full: local for local, full in self._bound.items()}
        top, dot, rest = successor.partition(".")
        # NumPy and torch load these submodules themselves.
        if top in aliases and (module == top or top in ("numpy", "torch")):
            return aliases[top] + dot + rest
        self._imports[f"import {module}"] = None
        return successor

    def _builtin(self, expression: str) -> str:
        nodes = list(ast.walk(self.text.tree))
        stored = (n for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load))
        own = {*self._bound, *(node.id for node in stored)}
        own |= {getattr(node, "arg", None) or getattr(node, "name", "") for node in nodes}
        if expression in own and hasattr(builtins, expression):
            self._imports["import builtins"] = None
            return f"builtins.{expression}"
        return expression

    def _change_import(self, node: ast.Import | ast.ImportFrom) -> None:
        groups: dict[str, list[str]] = {}
        for alias in node.names:
            start, item = self._imported(node, alias)
            groups.setdefault(start, []).extend(filter(None, [item]))
        statements = [start + ", ".join(items) for start, items in groups.items() if items]
        self.text.replace_statement(node, statements)

    def _imported(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[str, str]:
        """Return the start of a statement, and what it lists for this name."""
        name = imported_name(node, alias)
        local = alias.asname or alias.name
        owner, _, last = name.rpartition(".")
        if name not in self._absent or name in self._kept or not self._can_change(name):
            if isinstance(node, ast.Import):
                return "import ", _as(name, local)
            moved = SUCCESSORS.get(owner) if owner in self._absent else ""
            return f"from {moved or owner} import ", _as(last, local)
        successor = SUCCESSORS[name]
        if name in _APEX:
            self.stand_ins.add("apex")
            wanted = "apex" if "." in local else last
            return f"from {self.compat} import ", _as(wanted, local.partition(".")[0])
        if successor == MODULE:  # each use of a member is changed by itself
            top = local.partition(".")[0]
            is_needed = "." in local and top not in SUCCESSORS and not self._imports_plainly(top)
            return "import ", top if is_needed else ""
        if successor.startswith("."):
            self.stand_ins.add(successor[1:])
            return f"from {self.compat} import ", _as(successor[1:], local)
        if not is_imported(successor):
            return f"{local} = ", successor if successor != local else ""
        if "." in local:
            return "import ", successor
        module, _, member = successor.rpartition(".")
        return f"from {module} import " if module else "import ", _as(member, local)

    def _imports_plainly(self, module: str) -> bool:
        imports = (each for each in self.text.tree.body if isinstance(each, ast.Import))
        return any(a.name == module and not a.asname for each in imports for a in each.names)


def _as(name: str, local: str) -> str:
    return name if name == local else f"{name} as {local}"


def _module_of(successor: str) -> str:
    """A successor is a module itself if the table has a use for it as one."""
    owner, _, last = successor.rpartition(".")
    is_module = not owner or last in ("abc", "overrides") or last.startswith("_")
    return successor if is_module else owner
