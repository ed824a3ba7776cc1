"""Turning freshly installed conda packages into a toolchain that works at its final path."""

from __future__ import annotations

import os
import re
import shlex
import stat
from pathlib import Path
from typing import Iterator

from ninjafix.system.files import atomic_write, make_dirs, write_file
from ninjafix.system.text import encode


def entries(folder: Path) -> Iterator[Path]:
    """Yield all that is under a folder, with each folder after its content. Follows no link."""
    for top, folders, files in os.walk(folder, topdown=False):
        for name in files + folders:
            yield Path(top, name)


def usual_links(folder: Path) -> dict[str, Path]:
    """Return the links that give a toolkit NVIDIA's layout."""
    links: dict[str, Path] = {}
    for target in folder.glob("targets/*"):
        for usual, real in (("include", "include"), ("lib64", "lib")):
            if (target / real).is_dir():
                links.setdefault(usual, (target / real).relative_to(folder))
    return links


def usual_files(folder: Path, prefix: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the names and contents to add to `folder`, which is to be at `prefix`."""
    for library in folder.glob("Library/lib/*.lib"):  # torch looks only in lib/x64 on Windows
        yield f"Library/lib/x64/{library.name}", library.read_bytes()
    for compiler in folder.glob("bin/*-conda-linux-gnu-g++"):
        start = str(prefix / "bin" / compiler.name)[: -len("g++")]
        for name, real in (("g++", "g++"), ("c++", "g++"), ("gcc", "gcc"), ("cc", "gcc")):
            # conda's gcc skips /usr/include, where Debian keeps some of Python's headers.
            command = f'exec {shlex.quote(start + real)} -idirafter /usr/include "$@"'
            yield f"bin/{name}", encode(f"#!/bin/sh\n{command}\n")


def add_usual_names(folder: Path, prefix: Path) -> None:
    for name, target in usual_links(folder).items():
        if not os.path.lexists(folder / name):
            (folder / name).symlink_to(target)
    for name, content in usual_files(folder, prefix):
        make_dirs((folder / name).parent)
        with atomic_write(folder / name, mode=0o755) as file:
            file.write(content)


def relocate(folder: Path, prefix: Path) -> None:
    """Where conda has written the path of `folder` into a file, write that of `prefix`.

    conda has no option for this. The new path must not be the longer one.
    """
    # On Windows, conda writes paths with either kind of slash.
    moves = {str(folder): str(prefix), folder.as_posix(): prefix.as_posix()}
    for path in entries(folder):
        # Python corrects the path in a .pyc file by itself.
        if not stat.S_ISREG(path.lstat().st_mode) or path.suffix == ".pyc":
            continue
        for old, new in moves.items():
            data = path.read_bytes()
            if os.fsencode(old) in data:
                write_file(path, _replace(data, os.fsencode(old), os.fsencode(new)), durable=False)


def _replace(data: bytes, old: bytes, new: bytes) -> bytes:
    if b"\0" not in data:
        return data.replace(old, new)

    def padded(string: re.Match[bytes]) -> bytes:
        """In a binary, each string must keep its length."""
        return string[0].replace(old, new).ljust(len(string[0]), b"\0")

    return re.sub(re.escape(old) + rb"[^\0]*", padded, data)
