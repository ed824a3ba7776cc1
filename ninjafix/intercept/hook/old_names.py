"""Gives any project the removed Python names that it needs, and tells `run` of each."""

import atexit
import os
import sys

from .common import HOOK_DIR

_PACKAGE = "_ninjafix_names"
_noted: "set[object]" = set()


def supply_names() -> None:
    atexit.register(_note_crash)
    if os.path.isdir(os.path.join(HOOK_DIR, _PACKAGE)):  # not with --no-compat
        __import__(_PACKAGE + ".importlib_bootstrap").importlib_bootstrap.allow_any(_note_use)


def _note(kind: str, text: str) -> None:
    folder = os.environ.get("NINJAFIX_EVENTS", "")
    if os.access(folder, os.W_OK):
        with open(os.path.join(folder, "%d.%s" % (os.getpid(), kind)), "ab") as event:
            event.write(text.encode(errors="replace"))


def _note_use(*use: object) -> None:
    if use not in _noted:
        import json

        _noted.add(use)
        _note("names", json.dumps([sys.executable, *use]) + "\n")


def _note_crash() -> None:
    """`run` does not read a program's output, and a name with no equivalent needs advice."""
    error = getattr(sys, "last_value", None)
    if error:
        import traceback

        _note("crash", "".join(traceback.format_exception(type(error), error, error.__traceback__)))
