"""Finding manifests: under a path, and wherever the user's environment keeps them."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Iterable, Iterator

from ninjafix.builds.store import FOLDER, Store
from ninjafix.machine.python import Python
from ninjafix.model.errors import NinjafixError
from ninjafix.system.files import is_owned_by_user, is_within, read_or_empty

MANIFEST_NAME = "build.ninja"

_SKIPPED = {".git", FOLDER, "__pycache__", "node_modules"}
_SKIPPED_IN_SITE_PACKAGES = {"torch", "nvidia"}


def torch_caches() -> list[Path]:
    home = os.path.expanduser("~")
    bases = [os.getenv("XDG_CACHE_HOME"), f"{home}/.cache", f"{home}/Library/Caches"]
    bases += [os.getenv("LOCALAPPDATA"), tempfile.gettempdir(), f"{home}/.cache/colossalai"]
    named = [f"{base}/torch_extensions" for base in bases if base]
    return _existing([os.getenv("TORCH_EXTENSIONS_DIR"), *named])


def cache_roots() -> list[Path]:
    home = os.path.expanduser("~")
    others = [
        f"{os.getenv('FLASHINFER_WORKSPACE_BASE') or home}/.cache/flashinfer",
        os.getenv("TVM_FFI_CACHE_DIR") or f"{home}/.cache/tvm-ffi",
        os.getenv("AITER_JIT_DIR"),
        f"{home}/.aiter",
    ]
    return torch_caches() + _existing(others)


def _existing(roots: list[str | None]) -> list[Path]:
    found = (Path(os.path.abspath(root)) for root in roots if root and os.path.isdir(root))
    return list(dict.fromkeys(found))


def environment_roots(python: Python) -> list[Path]:
    """Return the JIT caches, site-packages and packages installed in editable mode."""
    roots = cache_roots()
    for path in map(Path, python.paths):
        if path.name.endswith("-packages") or os.path.isfile(path / "__init__.py"):
            roots.append(path)
        else:
            # A project's folder can hold data sets; only its packages are searched.
            roots += [Path(e) for e in _entries(path) if os.path.isfile(f"{e.path}/__init__.py")]
    return roots


def find_manifests(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    found: list[Path] = []
    for given in paths:
        path = Path(os.path.abspath(given))
        if os.path.isdir(path):
            found += sorted(find_files(path, MANIFEST_NAME))
        elif os.path.lexists(path):
            found.append(path)
        else:
            raise NinjafixError(f"{os.fspath(given)}: no such file or directory")
    return unique(found)


def unique(manifests: Iterable[Path]) -> list[Path]:
    by_place: dict[tuple[str, str], Path] = {}
    for path in manifests:
        by_place.setdefault((os.path.realpath(path.parent), path.name), path)
    return list(by_place.values())


def find_files(root: Path, name: str, most_entries: int = sys.maxsize) -> Iterator[Path]:
    """Search a tree. Directory links are followed only directly under `root`, to avoid loops."""
    top = str(root)
    pending = deque([top])
    while pending and most_entries > 0:
        directory = pending.popleft()
        in_site_packages = directory.endswith("-packages")
        for entry in _entries(directory, most_entries):
            most_entries -= 1
            if entry.name == name and (name == FOLDER or os.path.isfile(entry.path)):
                yield Path(entry.path)
            elif entry.name in _SKIPPED or (
                in_site_packages and entry.name in _SKIPPED_IN_SITE_PACKAGES
            ):
                continue
            elif entry.is_dir(follow_symlinks=False) or (directory == top and _is_safe_link(entry)):
                pending.append(entry.path)


def ninja_directory(manifest: Path) -> Path:
    """Return where ninja runs: next to the manifest, or above it for `ninja -C dir -f sub/file`."""
    folder = manifest.parent
    if folder.parent.name == "cached_ops" and b"\nbuild $name/" in read_or_empty(manifest, 1 << 20):
        return folder.parent  # many releases of flashinfer
    for above in list(folder.parents)[:2]:
        with contextlib.suppress(NinjafixError):
            if any(above / repair.manifest == manifest for repair in Store(above).load().repairs):
                return above
    return folder


def stored_manifests(root: Path) -> Iterator[Path]:
    """Yield the manifests that backups under `root` belong to, even deleted ones."""
    for folder in find_files(root, FOLDER):
        with contextlib.suppress(NinjafixError):
            paths = {folder.parent / r.manifest for r in Store(folder.parent).load().repairs}
            yield from (path for path in paths if is_within(path.parent, root))


def belongs_to_another_user(manifest: Path) -> bool:
    if not is_owned_by_user(manifest.parent):
        return True
    return manifest.exists() and not is_owned_by_user(manifest)


def _is_safe_link(entry: os.DirEntry[str]) -> bool:
    """Whether this is a link to a directory that does not contain the link."""
    if not (entry.is_symlink() and os.path.isdir(entry.path)):
        return False
    return not is_within(os.path.dirname(entry.path), entry.path)


def _entries(directory: str | Path, most: int = sys.maxsize) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return list(islice(entries, most))
    except OSError:
        return []
