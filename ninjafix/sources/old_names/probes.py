"""Tells code that needs a name from code that only asks whether it is there."""

import ast

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

IMPORT_ERRORS = frozenset(("ImportError", "ModuleNotFoundError"))
ANY_ERROR = frozenset(("Exception", "BaseException", None))
_SUPPRESSORS = ("suppress", "raises", "assertRaises")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def is_probe(tree: ast.AST, line: int, name: str) -> bool:
    """Whether the code at this line carries on without the name, which is "" for an import."""
    around = _nodes_around(tree, line)
    if not name or any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in around):
        return catches(tree, line, IMPORT_ERRORS | ANY_ERROR)
    if any(_asks_for(node, name) for node in around):
        return True
    # A wide handler around more than the name is there for other errors, such as a damaged image.
    statements = (each for each in around if isinstance(each, ast.stmt))
    is_alone = any(_word(getattr(each, "value", None)) == name for each in statements)
    return catches(tree, line, {"AttributeError", *(ANY_ERROR if is_alone else ())})


def catches(tree: ast.AST, line: int, errors: "Any") -> bool:
    """Whether the line's function carries on after one of these errors."""
    is_caught = False
    for node in _nodes_around(tree, line):
        if isinstance(node, _FUNCTIONS):
            is_caught = False
        elif isinstance(node, ast.Try) and any(_covers(each, line) for each in node.body):
            is_caught = is_caught or any(_carries_on(each, errors) for each in node.handlers)
        elif isinstance(node, ast.With):
            calls = (item.context_expr for item in node.items)
            is_caught = is_caught or any(_suppresses(call, errors) for call in calls)
    return is_caught


def _nodes_around(node: ast.AST, line: int) -> "list[ast.AST]":
    """Outer ones come first."""
    found = [node]
    for each in found:  # the list grows as we go
        found += [child for child in ast.iter_child_nodes(each) if _covers(child, line)]
    return found


def _covers(node: "Any", line: int) -> bool:
    last = getattr(node, "end_lineno", None)
    if last:
        return bool(node.lineno <= line <= last)
    lines = [getattr(each, "lineno", 0) for each in ast.walk(node) if hasattr(each, "lineno")]
    return bool(lines) and min(lines) <= line <= max(lines)


def _word(node: "Any") -> "Any":
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _asks_for(node: ast.AST, name: str) -> bool:
    if not isinstance(node, ast.Call):
        return False
    if (_word(node.func), len(node.args)) not in (("hasattr", 2), ("getattr", 3)):
        return False
    try:
        return bool(ast.literal_eval(node.args[1]) == name)
    except ValueError:
        return True


def _suppresses(call: ast.AST, errors: "Any") -> bool:
    is_suppress = isinstance(call, ast.Call) and _word(call.func) in _SUPPRESSORS
    return is_suppress and any(_word(each) in errors for each in getattr(call, "args", ()))


def _carries_on(handler: ast.ExceptHandler, errors: "Any") -> bool:
    caught = map(_word, getattr(handler.type, "elts", [handler.type]))
    return not errors.isdisjoint(caught) and not any(map(_stops, handler.body))


def _stops(statement: ast.AST) -> bool:
    call = getattr(statement, "value", None)
    exits = isinstance(call, ast.Call) and _word(call.func) in ("exit", "quit")
    return exits or isinstance(statement, ast.Raise)
