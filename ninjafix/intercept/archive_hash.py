"""The hash of an unpacked source archive, from before its setup.py wrote sources into it."""

from __future__ import annotations

import os
from pathlib import Path

from ninjafix.packages.source_tree import source_hash
from ninjafix.system.digest import digest
from ninjafix.system.files import read_text, try_to_write
from ninjafix.system.wrappers import EVENTS


def note_archive(project: Path) -> None:
    """An installer runs setup.py several times, and only the first finds it unchanged."""
    if EVENTS in os.environ and (project / "PKG-INFO").is_file() and not archive_hash(project):
        try_to_write(_note(project), source_hash(project).encode(), durable=False)


def archive_hash(project: Path) -> str:
    return read_text(_note(project)) if EVENTS in os.environ else ""


def _note(project: Path) -> Path:
    return Path(os.environ[EVENTS], f"archive-{digest(os.fsencode(project))}")
