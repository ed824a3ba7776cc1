"""Gives any project the removed Python names that it needs, and tells `run` of each."""

import atexit
import os
import sys

from .common import HOOK_DIR, send

_PACKAGE = "_ninjafix_names"
_noted: "set[object]" = set()


def supply_names() -> None:
    atexit.register(_note_crash)
    if os.path.isdir(os.path.join(HOOK_DIR, _PACKAGE)):  # not with --no-compat
        __import__(_PACKAGE + ".importlib_bootstrap").importlib_bootstrap.allow_any(_note_use)


def _note_use(*use: object) -> None:
    if use not in _noted:
        import json

        _noted.add(use)
        send("names", json.dumps([sys.executable, *use]).encode() + b"\n")


def _note_crash() -> None:
    """`run` does not read a program's output, and a name with no equivalent needs advice."""
    error = getattr(sys, "last_value", None)
    if error:
        import traceback

        text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        send("crash", text.encode(errors="replace"))
