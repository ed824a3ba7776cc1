"""Decides whether a line gets a removed name, and makes its value."""

import ast
import importlib
import os
import re
import types
import warnings
from functools import lru_cache

from .probes import ANY_ERROR, IMPORT_ERRORS, catches, is_probe
from .projects import absolute, project_of
from .table import CLASSES, MODULE, SUCCESSORS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@lru_cache(maxsize=None)
def is_needed(file: str, line: int, attribute: str) -> bool:
    tree = _tree(file)
    return tree is not None and not is_probe(tree, line, attribute)


def is_optional(name: str, frame: "Any", project: str, is_allowed: bool) -> bool:
    """Whether a caller is only trying this import, and has a way without it.

    A project that is allowed already gives way only to its own code.
    """
    is_importing = frame.f_code.co_name == "<module>"
    while frame.f_back:
        frame = frame.f_back
        file = frame.f_code.co_filename
        other = project_of(file)
        is_library = other != project and not os.path.isabs(other)
        # Most users never had apex, so a project's way without it is one that works.
        is_wide = is_importing and (is_library or name.startswith("apex"))
        errors = IMPORT_ERRORS | ANY_ERROR if is_wide else IMPORT_ERRORS
        counts = other == project or (other and not is_allowed)
        if counts and _catches(absolute(file), frame.f_lineno, errors):
            return True
        is_importing = is_importing and (frame.f_code.co_name == "<module>" or not other)
    return False


@lru_cache(maxsize=None)
def _catches(file: str, line: int, errors: "Any") -> bool:
    tree = _tree(file)
    return tree is not None and catches(tree, line, errors)


@lru_cache(maxsize=16)
def _tree(file: str) -> "Any":
    try:
        with open(file, "rb") as source, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has given them once already
            return ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return None


@lru_cache(maxsize=None)
def value_of(name: str) -> "Any":
    successor = SUCCESSORS[name]
    if name.rpartition(".")[0] in CLASSES:
        return successor
    if successor == MODULE:
        module = types.ModuleType(name, "ninjafix stands in for a part of this module.")
        members = (old for old in SUCCESSORS if old.rpartition(".")[0] == name)
        vars(module).update({old.rpartition(".")[2]: value_of(old) for old in members})
        return module
    if successor.startswith("."):
        return getattr(importlib.import_module(".stand_ins", __package__), successor[1:])
    if not is_imported(successor):
        return eval(successor, {})
    return _named(successor)


def is_imported(successor: str) -> bool:
    """Whether it is the dotted name of something that needs an import."""
    is_name = re.fullmatch(r"\w[\w.]*", successor)
    return bool(is_name) and not hasattr(importlib.import_module("builtins"), successor)


def _named(path: str) -> "Any":
    parent, _, last = path.rpartition(".")
    owner = _named(parent) if parent else None
    return getattr(owner, last) if hasattr(owner, last) else importlib.import_module(path)
