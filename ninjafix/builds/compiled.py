"""How each object of a build without a manifest was compiled, so that its link can compare them.

Every compiler wrapper imports this, so it imports little.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import NamedTuple, Sequence
from zlib import crc32


class Compiled(NamedTuple):
    path: str  # of the object
    directory: str  # in which the command ran
    asked: Sequence[str]  # the build's own command
    repaired: str  # the command after a repair, or ""


class Ledger:
    """One small file for each object, since make runs its calls in parallel."""

    def __init__(self, wrapper_folder: str) -> None:
        self.folder = os.path.join(wrapper_folder, "compiled")

    def _file(self, path: str) -> str:
        key = crc32(os.fsencode(path))
        return os.path.join(self.folder, f"{key:08x}-{os.path.basename(path)[-100:]}")

    def add(self, output: str, asked: Sequence[str], repaired: str = "") -> None:
        path = os.path.realpath(output)
        with contextlib.suppress(OSError):  # the object then counts as one of an earlier build
            entry = [os.stat(path).st_mtime_ns, path, os.getcwd(), asked, repaired]
            os.makedirs(self.folder, exist_ok=True)
            with open(self._file(path), "w") as file:
                json.dump(entry, file)

    def find(self, name: str) -> Compiled | None:
        """Return None for an object that was compiled, or compiled again, without a wrapper."""
        path = os.path.realpath(name)
        with contextlib.suppress(OSError, ValueError), open(self._file(path)) as file:
            mtime, *fields = json.load(file)
            if (mtime, fields[0]) == (os.stat(path).st_mtime_ns, path):
                return Compiled(*fields)
        return None

    def has_repaired(self, words: Sequence[str]) -> bool:
        entries = map(self.find, self.objects_of(words))
        return any(entry and entry.repaired for entry in entries)

    def objects_of(self, words: Sequence[str]) -> dict[str, str]:
        """Return the objects that a link reads, each with the archive that holds it, or ""."""
        if not os.path.isdir(self.folder):
            return {}
        objects = {word: "" for word in words if word.endswith(".o") and os.path.isfile(word)}
        for archive in _archives(words):
            objects.update(dict.fromkeys(_members(archive), archive))
        return objects


def _archives(words: Sequence[str]) -> list[str]:
    folders = [word[2:] for word in words if word.startswith("-L")]
    names = [f"lib{word[2:]}.a" for word in words if word.startswith("-l")]
    paths = [os.path.join(folder, name) for folder in folders for name in names]
    return [path for path in (*words, *paths) if path.endswith(".a") and os.path.isfile(path)]


def _members(archive: str) -> list[str]:
    """Return the objects, beside an archive or here, of which it holds a copy."""
    found = []
    for folder in {os.path.dirname(os.path.abspath(archive)), os.getcwd()}:
        found += [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".o")]
    if not found:
        return []
    with open(archive, "rb") as file:
        content = file.read()
    return [path for path in sorted(found) if _is_copied_in(path, content)]


def _is_copied_in(path: str, archive: bytes) -> bool:
    with open(path, "rb") as file:
        return os.fsencode(os.path.basename(path)) in archive and file.read() in archive


def object_of(arguments: Sequence[str]) -> str | None:
    """Return the object that a command compiles from one C++ or CUDA source."""
    sources = [w for w in arguments if w.endswith((".cpp", ".cc", ".cxx", ".c++", ".C", ".cu"))]
    if len(sources) != 1 or {"-c", "-dc", "--compile", "--device-c"}.isdisjoint(arguments):
        return None
    if "-o" in arguments[:-1]:
        return arguments[arguments.index("-o") + 1]
    return os.path.splitext(os.path.basename(sources[0]))[0] + ".o"
