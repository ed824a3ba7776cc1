"""Keeps removed Python names available to a project, for programs that ninjafix does not start.

Each project has a .pth file in site-packages. They share one copy of `sources/old_names`.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Iterable, NamedTuple

from ninjafix.builds import index
from ninjafix.machine.python import Python
from ninjafix.packages.saved_settings import writable_site
from ninjafix.sources.name_uses import FOLDER, PACKAGE
from ninjafix.system.digest import digest
from ninjafix.system.files import (
    make_dirs,
    match_folder_owner,
    read_or_empty,
    read_text,
    try_to_remove,
    write_file,
)
from ninjafix.system.process import run_program

_PREFIX = "ninjafix-names-"
_HEADER = "# ninjafix gives this project removed Python names. To stop: ninjafix revert\n# "


class SavedNames(NamedTuple):
    site: Path
    project: str

    @property
    def file(self) -> Path:
        return self.site / f"{_PREFIX}{digest(os.fsencode(self.project))[:12]}.pth"

    @property
    def text(self) -> str:
        module = f"{PACKAGE}.importlib_bootstrap"
        line = f"import {module}; {module}.allow({self.project!a})"
        return f"{_HEADER}{json.dumps(self.project)}\n{line}\n"

    def remove(self) -> None:
        """The shared code goes with the last project, and after it."""
        self.file.unlink(missing_ok=True)
        if any(self.site.glob(f"{_PREFIX}*.pth")):
            return
        for file in filter(_is_unchanged, list((self.site / PACKAGE).glob("*.py"))):
            try_to_remove(file)
        shutil.rmtree(self.site / PACKAGE / "__pycache__", ignore_errors=True)
        with contextlib.suppress(OSError):
            (self.site / PACKAGE).rmdir()


def save_names(python: Python, project: str) -> SavedNames:
    saved = SavedNames(writable_site(python), project)
    index.remember_site(saved.site)
    make_dirs(saved.site / PACKAGE)
    for file in FOLDER.glob("*.py"):
        copy = saved.site / PACKAGE / file.name
        code = file.read_bytes()
        if not _is_unchanged(copy):
            _set_aside(copy)
        if read_or_empty(copy) != _signed(code):
            write_file(copy, _signed(code))
    # Where Python may not write its bytecode, each start would compile them again.
    run_program([python.executable, "-m", "compileall", "-q", str(saved.site / PACKAGE)])
    for path in sorted((saved.site / PACKAGE).rglob("*")):
        match_folder_owner(path)
    if read_text(saved.file) != saved.text:
        _set_aside(saved.file)
    write_file(saved.file, saved.text.encode())
    return saved


def _set_aside(edited: Path) -> None:
    if edited.exists():
        edited.replace(edited.with_suffix(f".{digest(edited.read_bytes())[:8]}.kept"))


def _signed(code: bytes) -> bytes:
    """With its hash, a copy that any version of ninjafix wrote shows whether it was edited."""
    return f"# {digest(code)}\n".encode() + code


def _is_unchanged(copy: Path) -> bool:
    data = read_or_empty(copy)
    return data == _signed(data.partition(b"\n")[2])


def saved_names(sites: Iterable[str]) -> list[SavedNames]:
    """A file that someone has edited is no longer ours."""
    found = []
    for file in sorted(file for site in sites for file in Path(site).glob(f"{_PREFIX}*.pth")):
        text = read_text(file)
        with contextlib.suppress(ValueError, RecursionError):
            saved = SavedNames(file.parent, str(json.loads(text[len(_HEADER) :].split("\n")[0])))
            if saved.text == text and saved.file == file:
                found.append(saved)
    return found
