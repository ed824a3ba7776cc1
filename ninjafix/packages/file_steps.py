"""The steps that a swap and its undo are made of. Each can be repeated after a crash."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path
from typing import Iterable

from ninjafix.system.files import TEMPORARY_SUFFIX, give, make_dirs, match_folder_owner


def duplicate(path: Path, copy: Path) -> None:
    """A hard link needs no free space, and keeps the owner. Across file systems, copy."""
    try:
        os.link(path, copy, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(path, copy, follow_symlinks=False)
        if not copy.is_symlink():
            give(copy, path.stat().st_uid, path.stat().st_gid)


def copy_as_successor(source: Path, copy: Path, old: Path) -> None:
    """Whoever could use the old file or its folder can use the new one, even if root made it."""
    shutil.copy(source, copy, follow_symlinks=False)
    if copy.is_symlink():
        return
    with open(copy, "rb+" if os.access(copy, os.W_OK) else "rb") as file:
        os.fsync(file.fileno())
    match_folder_owner(copy)
    if os.path.isfile(old):
        give(copy, old.stat().st_uid, old.stat().st_gid)


def place(copy: Path, path: Path) -> None:
    """Replace by rename: uv and conda link one file into many environments."""
    make_dirs(path.parent)
    remove(temporary(path))
    duplicate(copy, temporary(path))
    os.replace(temporary(path), path)


def temporary(path: Path) -> Path:
    return path.with_name(f".{path.name[:64]}{TEMPORARY_SUFFIX}")


def remove(path: Path) -> None:
    if os.path.islink(path) or os.path.isfile(path):
        os.unlink(path)


def prune(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            if folder.suffix == ".dist-info" and os.listdir(folder) == ["REQUESTED"]:
                os.unlink(folder / "REQUESTED")  # which uv adds to a package that it is asked for
            os.rmdir(folder)
