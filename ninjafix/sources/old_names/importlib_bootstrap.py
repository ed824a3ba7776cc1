"""Watches imports, and the modules that have lost names. It does little until a name is missing.

An old module never enters sys.modules, and an old name never enters its module. Each is handed to
the one line that asked, so no other code can see it.

`warnings` passes over the frames of a file with this name, so its messages keep their places.
"""

import builtins
import os
import sys

from .projects import absolute, project_of
from .table import CLASSES, SUCCESSORS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MISSING = object()

_allowed: "list[str]" = []
_listeners: "list[Any]" = []
_real_import: "list[Any]" = []
_owners = {name.rpartition(".")[0] for name in SUCCESSORS}
_unwatched = {name.rpartition(".")[0] if name in CLASSES else name for name in _owners}


def allow(project: str) -> None:
    if "NINJAFIX_NO_NAMES" not in os.environ:
        _allowed.append(project)
        _start()


def allow_any(listener: "Any") -> None:
    """It gets the project, file, line and name of each use that `allow` does not cover."""
    _listeners.append(listener)
    _start()


def _start() -> None:
    if not _real_import:
        _real_import.append(builtins.__import__)
        vars(builtins)["__import__"] = _import


def _import(
    name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Any" = (), level: int = 0
) -> "Any":
    try:
        module = _real_import[0](name, globals, locals, fromlist, level)
    except BaseException as error:
        is_removed = isinstance(error, ModuleNotFoundError) and error.name in SUCCESSORS
        module = _old_module(name, globals, fromlist) if is_removed and not level else MISSING
        if module is MISSING:
            error.__traceback__ = getattr(error.__traceback__, "tb_next", None)
            raise
    file = isinstance(globals, dict) and globals.get("__file__")
    if isinstance(file, str) and (_listeners or project_of(file) in _allowed):
        for owner in _unwatched & sys.modules.keys():
            _watch(owner)
    return module


def _old_module(name: str, globals: "Any", fromlist: "Any") -> "Any":
    frame: Any = sys._getframe()
    while frame and frame.f_globals is not globals:
        frame = frame.f_back
    if not frame or name not in SUCCESSORS:
        return MISSING
    is_listed = all(name + "." + each in SUCCESSORS for each in fromlist or () if each != "*")
    module = _supply(name, frame, "") if SUCCESSORS[name] or is_listed else MISSING
    if fromlist or module is MISSING:
        return module
    top = name.partition(".")[0]
    return sys.modules.get(top) or _supply(top, frame, "")


def _supply(name: str, frame: "Any", attribute: str) -> "Any":
    project = project_of(frame.f_code.co_filename)
    is_allowed = project in _allowed
    if not (is_allowed or (project and _listeners)):
        return MISSING
    from .supply import is_needed, is_optional, value_of

    place = (absolute(frame.f_code.co_filename), frame.f_lineno)
    if not is_needed(*place, attribute):
        return MISSING
    is_import = not attribute or frame.f_code.co_name == "<module>"
    if is_import and is_optional(name, frame, project, is_allowed):
        return MISSING
    value = value_of(name)
    if not is_allowed:
        for listener in _listeners:
            listener(project, *place, name)
    return value


def _watch(name: str) -> None:
    module = sys.modules.get(name)
    if module is None or getattr(getattr(module, "__spec__", None), "_initializing", False):
        return
    _unwatched.discard(name)
    lost = [old for old in SUCCESSORS if old.startswith(name + ".")]
    for old in lost:
        owner, _, method = old.rpartition(".")
        kind = vars(module).get(owner[len(name) + 1 :]) if owner in CLASSES else None
        if kind and not hasattr(kind, method):
            setattr(kind, method, _OldMethod(old))
    members = {old[len(name) + 1 :] for old in lost if old.rpartition(".")[0] == name}
    if members.difference(vars(module)):
        _add_getattr(module, name, members)


def _add_getattr(module: "Any", owner: str, members: "Any") -> None:
    own = vars(module).get("__getattr__")

    def __getattr__(name: str) -> "Any":
        try:
            if own:
                return own(name)
            raise AttributeError("module %r has no attribute %r" % (owner, name))
        except AttributeError as error:
            is_old = name in members
            value = _supply(owner + "." + name, sys._getframe(1), name) if is_old else MISSING
            if value is MISSING:
                error.__traceback__ = getattr(error.__traceback__, "tb_next", None)
                raise
            return value

    if sys.version_info >= (3, 7):
        module.__getattr__ = __getattr__
    else:
        module.__class__ = type(
            "module", (type(module),), {"__getattr__": staticmethod(__getattr__)}
        )


class _OldMethod:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, instance: "Any", kind: "Any") -> "Any":
        method = self.name.rpartition(".")[2]
        successor = _supply(self.name, sys._getframe(1), method)
        if successor is MISSING:
            raise AttributeError("%r object has no attribute %r" % (kind.__name__, method))
        return getattr(kind if instance is None else instance, successor)
