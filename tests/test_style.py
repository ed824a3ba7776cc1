"""Write one thing a line."""

import ast
import re

import pytest

from tests.support.tools import REPOSITORY

FILES = sorted((REPOSITORY / "ninjafix").rglob("*.py"))
# The syntax does not show if a name holds a number or a condition, so its wording must.
COUNT = re.compile(r"(?i)(.*_)?(len|count|depth|width|size|length|indent)")
CONDITION = re.compile(r"bool|any|all|isinstance|isfile|isdir|exists|(starts|ends)with|(is|has)_.*")


def name_of(node):
    """The last word of a variable, an attribute or a call."""
    if isinstance(node, ast.Call):
        return name_of(node.func)
    return getattr(node, "id", None) or getattr(node, "attr", "")


def is_condition(node):
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not)
    return isinstance(node, ast.Compare) or bool(CONDITION.fullmatch(name_of(node)))


def is_count(node):
    return isinstance(node, (ast.Constant, ast.BinOp)) or bool(COUNT.fullmatch(name_of(node)))


def is_text_or_list(node):
    if isinstance(node, ast.Constant):
        return isinstance(node.value, (str, bytes))
    return isinstance(node, (ast.JoinedStr, ast.List, ast.ListComp, ast.Tuple))


def multiplies_by_a_condition(node):
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)):
        return False
    return any(
        is_condition(factor) or (is_text_or_list(other) and not is_count(factor))
        for other, factor in ((node.left, node.right), (node.right, node.left))
    )


def assigns_several_things(node):
    """Unpacking one value is fine, and so is a swap."""
    if not (isinstance(node, ast.Assign) and isinstance(node.value, (ast.Tuple, ast.List))):
        return False
    values = sorted(map(ast.unparse, node.value.elts))
    return any(
        sorted(map(ast.unparse, target.elts)) != values
        for target in node.targets
        if isinstance(target, (ast.Tuple, ast.List))
    )


def faults(source):
    return [
        f"line {node.lineno}: {ast.unparse(node)}"
        for node in ast.walk(ast.parse(source))
        if assigns_several_things(node) or multiplies_by_a_condition(node)
    ]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(REPOSITORY).as_posix())
def test_each_line_does_one_thing(path):
    assert faults(path.read_bytes()) == []


@pytest.mark.parametrize(
    "line",
    [
        "a, b = x, y",
        "a, b = b, a + 1",
        "self.a, (b, c) = x, pair",
        "['--fast'] * self.fast",
        "f', for {gpus}' * bool(gpus)",
        "(missing and not download) * ['--download']",
        "SHORTCUT * (name == SHELL)",
        "words * is_missing",
    ],
)
def test_these_are_found(line):
    assert len(faults(line)) == 1


@pytest.mark.parametrize(
    "line",
    [
        "a, b = pair",
        "a, b = b, a",
        "pair = a, b",
        "'?' * 24",
        "' ' * len(line)",
        "['#endif'] * depth",
        "b'0' * (-size % 4)",
        "seconds * rate",
    ],
)
def test_these_are_allowed(line):
    assert faults(line) == []
