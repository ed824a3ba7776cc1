"""Compiled objects and wheels that are kept for later builds, up to a limit of size.

A result is a file in a folder that is named for its key. The file's name starts with the hash of
its content, so that one which was cut short is never used.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ninjafix.system.digest import digest_file
from ninjafix.system.files import copy_file, make_dirs, stamp, try_to_remove, user_dir

FOLDER = "NINJAFIX_RESULTS"  # a temporary one, where the user wants no cache
MAX_BYTES = 10 << 30


def folder() -> Path:
    return Path(os.environ.get(FOLDER) or user_dir("cache") / "results")


def keep(key: str, file: Path, name: str) -> None:
    """A cache that is full or read-only is no error."""
    with contextlib.suppress(OSError):
        make_dirs(folder() / key)
        path = folder() / key / f"{digest_file(file)}-{name}"
        copy_file(file, path, durable=False)
        _trim()


def names(key: str) -> list[str]:
    return [path.name.partition("-")[2] for path in _files(key)]


def fetch(key: str, name: str, destination: Path) -> bool:
    for path in _files(key):
        content, _, kept_as = path.name.partition("-")
        with contextlib.suppress(OSError):
            if kept_as == name and digest_file(path) == content:
                os.utime(path)
                copy_file(path, destination, durable=False)
                return True
    return False


def size() -> int:
    return sum(length for _, length, _ in _by_last_use())


def _files(key: str) -> list[Path]:
    return [path for path in (folder() / key).glob("*-*") if not path.name.startswith(".")]


def _by_last_use() -> list[tuple[int, int, Path]]:
    stamps = {path: stamp(path) for path in folder().glob("*/*")}
    return sorted((each[1], each[0], path) for path, each in stamps.items() if each)


def _trim() -> None:
    files = _by_last_use()
    excess = sum(length for _, length, _ in files) - MAX_BYTES
    for _, length, path in files:
        if excess <= 0:
            return
        excess -= length
        try_to_remove(path)
        with contextlib.suppress(OSError):
            path.parent.rmdir()
