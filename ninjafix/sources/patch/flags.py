"""Takes a dead standard and dead GPU targets out of a setup.py. torch then chooses them."""

from __future__ import annotations

import ast
import re
from typing import Iterator, Sequence

from ninjafix.model.policy import Policy
from ninjafix.model.targets import Target
from ninjafix.sources.patch.python_text import PythonText

_STANDARD = re.compile(r"(--?std[= ](c|gnu)\+\+|/std:c\+\+)(\w\w)")
_TARGET_OPTION = r"--?(gencode|generate-code|arch|gpu-architecture|code)"
# One with a suffix, such as sm_90a, is not matched: its code is written for that GPU.
_TARGET = re.compile(rf"({_TARGET_OPTION}[= ])?(arch=)?(sm|compute)_\d+(,code=[\w\",\[\]]+)?")
_NAME = re.compile(r"(?:sm|compute)_\d+[af]?")


def without_dead_flags(source: bytes, edits: Policy, gpus: Sequence[int]) -> bytes:
    """`gpus` are compute capabilities."""
    text = PythonText(source)
    words = [_text_of(node) for node in ast.walk(text.tree) if isinstance(node, ast.Constant)]
    listed = {name for word in filter(_TARGET.fullmatch, words) for name in _NAME.findall(word)}
    built = (word.rpartition("code=")[2] for word in filter(_TARGET.fullmatch, words))
    live = {name for word in built for name in _NAME.findall(word)} - set(edits.drop_targets)
    targets = list(filter(None, map(Target.from_code, live)))
    # Adding the GPU that the list lacks would tie the patch to it, so all of the list goes.
    if edits.add_targets and not all(any(t.runs_on(gpu) for t in targets) for gpu in gpus):
        edits = edits._replace(drop_targets=tuple(listed))
    for node in ast.walk(text.tree):
        if isinstance(node, (ast.List, ast.Tuple)):
            _delete_from(text, node, _dead(list(map(_text_of, node.elts)), edits))
        for block in _blocks(node):
            for index in _dead(list(map(_appended, block)), edits):
                text.replace_statement(block[index], [])
    return text.result()


def _blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    blocks = (getattr(node, name, None) for name in ("body", "orelse"))
    return (block for block in blocks if isinstance(block, list))


def _text_of(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _appended(statement: ast.stmt) -> str:
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "append" and call.args:
        return _text_of(call.args[0])
    return ""


def _dead(words: Sequence[str], edits: Policy) -> set[int]:
    """Return the positions of the flags to remove."""
    lowest = max((std for _, std in edits.min_std), default=0)
    removed = [flag for _, flag in edits.remove_flag]
    dead = set()
    for index, word in enumerate(words):
        standard = _STANDARD.fullmatch(word)
        if word in removed or (standard and _year(standard[3]) < lowest):
            is_forwarded = index and words[index - 1] in ("-Xcompiler", "--compiler-options")
            dead.update([index - 1, index] if is_forwarded else [index])
        has_option = index and re.fullmatch(_TARGET_OPTION, words[index - 1])
        is_flag = _TARGET.fullmatch(word) and (has_option or word.startswith("-"))
        if is_flag and not set(_NAME.findall(word)).isdisjoint(edits.drop_targets):
            dead.update([index - 1, index] if has_option else [index])
    return dead


def _year(standard: str) -> int:
    return (
        int(standard) if standard.isdecimal() else {"0x": 11, "1y": 14, "1z": 17}.get(standard, 99)
    )


def _delete_from(text: PythonText, node: ast.List | ast.Tuple, dead: set[int]) -> None:
    """A tuple, and a list whose commas start its lines, are written anew."""
    has_usual_commas = all(
        text.data[text.span(each)[1] :].startswith(b",") for each in node.elts[:-1]
    )
    if isinstance(node, ast.List) and has_usual_commas:
        _delete_items(text, node.elts, dead)
    elif dead:
        kept = [text.segment(each) for index, each in enumerate(node.elts) if index not in dead]
        items = ", ".join(kept)
        as_tuple = f"({items},)" if len(kept) == 1 else f"({items})"
        text.replace(*text.span(node), f"[{items}]" if isinstance(node, ast.List) else as_tuple)


def _delete_items(text: PythonText, items: Sequence[ast.expr], dead: set[int]) -> None:
    """Neighbours on one line go as one piece, with their commas."""
    for first in sorted(dead):
        if first - 1 in dead and items[first - 1].lineno == items[first].lineno:
            continue
        last = first
        while last + 1 in dead and items[last + 1].lineno == items[first].lineno:
            last += 1
        start = text.span(items[first])[0]
        end = text.span(items[last])[1]
        comma = re.compile(rb"[ \t]*,[ \t]*").match(text.data, end)
        ends_line = not comma or text.data[comma.end() :][:1] in b"\r\n]"
        if ends_line and first and items[first - 1].end_lineno == items[first].lineno:
            start = text.span(items[first - 1])[1]
        elif comma:
            end = comma.end()
        text.delete(start, end)
