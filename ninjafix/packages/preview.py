"""Laying out a replacement as it will be installed, so that it can be proved beforehand."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path
from typing import Iterable, Mapping, Sequence

from ninjafix.packages.distribution import Distribution
from ninjafix.packages.source_tree import SourceCopy
from ninjafix.system.files import is_within, link_or_copy, make_dirs


def preview_of_package(
    old: Distribution, new: Distribution, dependencies: Sequence[Distribution], edits: Iterable[str]
) -> list[str]:
    """Surround the new files with all that stays. Return the folders to import from."""
    for name in edits:
        if is_within(new.root / name, new.root):
            shutil.copyfile(old.root / name, new.root / name)
    for name in files_added_to(old):
        if not os.path.lexists(new.root / name):
            make_dirs((new.root / name).parent)
            link_or_copy(old.root / name, new.root / name)
    # An rpath such as $ORIGIN/../nvidia leads to other packages.
    going = {name.partition("/")[0] for name in old.record}
    for root in (*(each.root for each in dependencies), old.root):
        for path in root.iterdir():
            if path.name not in going and path.is_dir() and "." not in path.name:
                with contextlib.suppress(OSError):  # it is there, or links need a privilege
                    (new.root / path.name).symlink_to(path)
    return [str(each.root) for each in (new, *dependencies)]


def files_added_to(package: Distribution) -> list[str]:
    """Return what lies in its folders and is not its own, such as weights. A folder counts once."""
    own = {parent.as_posix() for name in package.record for parent in Path(name).parents}
    folders = (name for name in own if name != "." and not name.startswith(("..", "/")))
    found = (
        f"{folder}/{entry}"
        for folder in sorted(folders)
        if os.path.isdir(package.root / folder) and not folder.partition("/")[0].endswith("-info")
        for entry in os.listdir(package.root / folder)
    )
    added = (name for name in found if name not in own and name not in package.record)
    return [name for name in added if "__pycache__" not in name]


def places_in_checkout(old: Distribution, new: Distribution) -> dict[str, Path]:
    """Map the place in the checkout of each compiled file of the wheel to that file."""
    roots = (_root_of(name, base) for name, base in old.modules.items())
    usual = next(filter(None, roots), old.project or old.root)
    places = {}
    for binary in filter(new.module_name, new.binaries):
        parts = new.module_name(binary).split(".")
        place = usual.joinpath(*parts)
        for length in range(1, len(parts) + 1):  # a namespace package's name has dots
            if ".".join(parts[:length]) in old.modules:
                place = old.modules[".".join(parts[:length])].joinpath(*parts[length:])
        places[str(place.with_name(binary.name))] = binary
    return places


def _root_of(name: str, base: Path) -> Path | None:
    """Return the folder from which Python finds it, unless setup.py's package_dir renames it."""
    parts = tuple(name.split("."))
    return base.parents[len(parts) - 1] if base.parts[-len(parts) :] == parts else None


def preview_of_checkout(
    old: Distribution, places: Mapping[str, Path | None], folder: Path
) -> list[str]:
    """Copy it, with these files replaced or removed. Return the folders to import from."""
    assert old.project
    copy = SourceCopy(old.project, folder / "copy")

    def copied(path: Path) -> Path:
        return copy.place_of(Path(os.path.realpath(path.parent), path.name))

    for name, binary in places.items():
        path = copied(Path(name))
        if is_within(path.parent, folder):
            make_dirs(path.parent)
            path.unlink(missing_ok=True)
            if binary:
                shutil.copy(binary, path)
    paths = [folder]
    for name, base in old.modules.items():
        root = _root_of(name, copied(base))
        if root:
            paths.append(root)
        elif base.is_dir() and not os.path.lexists(link := folder.joinpath(*name.split("."))):
            make_dirs(link.parent)
            link_or_copy(copied(base), link)
    return list(map(str, dict.fromkeys(paths)))
