"""Puts a build record into each compiled wheel that this process writes."""

import os
import sys

from .common import ask, command_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _watch_variables(project: str) -> "Any":
    """Return a set that collects the names of the variables that the project's own code reads."""
    names = set()
    listed = {}  # a copy of the whole environment reads every name, and chooses none
    cls: Any = type(os.environ)
    get = cls.__getitem__
    each = cls.__iter__

    def watched_iter(self: "Any") -> "Any":
        for name in each(self):
            listed[id(name)] = name
            yield name

    def watched_get(self: "Any", name: "Any") -> "Any":
        caller: Any = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__") in ("os", "collections.abc"):
            caller = caller.f_back
        file = os.path.abspath(caller.f_code.co_filename)
        is_own = file.startswith(project + os.sep) and "-packages" not in file[len(project) :]
        is_own = is_own and ("<" not in file or "setup" in caller.f_globals.get("__file__", ""))
        if is_own and isinstance(name, str) and id(name) not in listed:
            names.add(name)
        return get(self, name)

    cls.__getitem__ = watched_get
    cls.__iter__ = watched_iter
    return names


def _kind_of(files: "Any") -> str:
    """Return "" for a wheel that needs no record."""
    if any(name.startswith("__editable__") for name in files):
        return "editable" if "torch" in sys.modules else ""
    return "compiled" if any(".so" in name or name.endswith(".pyd") for name in files) else ""


def record_in_wheels(project: str) -> None:
    """Every build backend ends a wheel by writing its RECORD, so the build record goes in there."""
    import base64
    import hashlib
    import json
    import zipfile

    at_start = dict(os.environ)  # setup.py may change them
    names = _watch_variables(project)
    write: Any = zipfile.ZipFile.writestr

    def patched(self: "Any", entry: "Any", data: "Any", *args: "Any", **more: "Any") -> "Any":
        path = getattr(entry, "filename", entry)
        is_last = path.endswith(".dist-info/RECORD") and path.count("/") == 1
        kind = _kind_of(self.namelist()) if is_last else ""
        if kind:
            torch = os.path.dirname(getattr(sys.modules.get("torch"), "__file__", ""))
            words = json.dumps(command_line())
            file, text = ask("record", project, kind, torch, words, *sorted(names), env=at_start)
            path = path[: -len("RECORD")] + file
            info = zipfile.ZipInfo(path)
            info.external_attr = 0o100644 << 16
            write(self, info, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
            row = "%s,sha256=%s,%d\n" % (path, digest.rstrip("="), len(text))
            data = (row if isinstance(data, str) else row.encode()) + data
        return write(self, entry, data, *args, **more)

    setattr(zipfile.ZipFile, "writestr", patched)  # noqa: B010
