"""Reading a package backup of format 1, which lists the old files but not what replaced them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Iterator, Mapping

from ninjafix.packages.distribution import Distribution, canonical_name, hash_of, installed
from ninjafix.packages.journal import Change, Journal, may_write, state_of
from ninjafix.system.digest import digest, digest_file
from ninjafix.system.files import is_within, read_or_empty, read_text, write_file

_SHARED_LIST = "easy-install.pth"


def migrated(stored: Mapping[str, Any], folder: Path) -> Journal:
    """What was written is taken from the present install, if that is still ninjafix's."""
    site = folder.parents[1]
    project = stored["project"]
    name = canonical_name(stored["name"])
    paths = [_relocated(file, site, project) for file in stored["files"]]
    places = [str(site), project, f"{project}/src"] if project else [str(site)]
    now = next((each for each in installed(places) if each.key == name), None)
    is_ours = now and _fingerprint(now) == stored["replacement"]
    written = dict(_files_of(now, site, project)) if now and is_ours else {}
    listed = "".join(
        read_text(folder / str(number), -1)
        for number, path in enumerate(paths)
        if path.endswith(("/RECORD", "/installed-files.txt"))
    )
    changes = []
    for number, path in enumerate(paths):
        old = state_of(folder / str(number))
        if not old:
            raise ValueError(path)
        new = written.pop(path, "")
        change = Change(path, old, new, name)
        is_installed = new or change.is_metadata or change.is_cache or path in listed
        is_installed = is_installed or bool(now and Path(path) in now.binaries)
        if path == _SHARED_LIST:
            change = change._replace(new=state_of(site / path))
        elif not is_installed and os.path.lexists(site / path):
            change = change._replace(new=old)  # the user's own file, which it saved too
        changes.append(change)
    changes += [Change(path, "", new, name) for path, new in written.items()]
    if not (is_ours or (now and now.listed_files)):
        changes += _unfinished(stored, site, {change.path for change in changes})
    old_folders = {parent for path in paths for parent in Path(path).parents}
    folders = {parent for change in changes for parent in Path(change.path).parents} - old_folders
    new_folders = sorted(each.as_posix() for each in folders if is_within(site / each, site))
    time = os.stat(folder / "backup.json").st_mtime
    return Journal(stored["name"], stored["version"], project, changes, new_folders, [], time)


def merge_shared_list(stored: Mapping[str, Any], folder: Path) -> None:
    """Bring the copy of easy-install.pth up to date with the lines of all other packages."""
    if _SHARED_LIST not in stored["files"]:
        return
    copy = folder / str(stored["files"].index(_SHARED_LIST))
    old = read_or_empty(copy).splitlines(True)
    now = read_or_empty(folder.parents[1] / _SHARED_LIST).splitlines(True)
    marks = [os.fsencode(mark) for mark in (stored["project"], *stored["folders"]) if mark]
    kept = [line for line in old if line in now or any(mark in line for mark in marks)]
    write_file(copy, b"".join(kept + [line for line in now if line not in old]), keep_time=True)


def _relocated(file: str, site: Path, project: str) -> str:
    """The path of a source folder's file was relative to where site-packages was at the time."""
    rest = [part for part in Path(file).parts if part != os.pardir]
    if not project or (may_write(site, "", file) and not is_within(site, project)):
        return Path(file).as_posix()
    places = [Path(os.path.normpath(site / file))]
    places += [start.joinpath(*rest) for start in Path(project).parents]
    found = next((place for place in places if is_within(place.parent, project)), None)
    is_installed = not found or is_within(found.parent, site)
    return Path(file).as_posix() if is_installed else str(found)


def _fingerprint(package: Distribution) -> str:
    files = [package.info / "RECORD", *sorted(package.binaries)]
    return digest(repr([package.version, *map(digest_file, files)]).encode())


def _files_of(package: Distribution, site: Path, project: str) -> Iterator[tuple[str, str]]:
    for name in package.listed_files:
        if may_write(site, project, name):
            yield name, package.record[name] or state_of(site / name)
    if package.is_editable:
        yield from ((str(path), hash_of(path)) for path in package.binaries)


def _unfinished(stored: Mapping[str, Any], site: Path, known: set[str]) -> Iterator[Change]:
    """Yield the metadata that a killed installer left, which would hide the old package."""
    for info in site.glob("*.dist-info"):
        if canonical_name(info.name.partition("-")[0]) == canonical_name(stored["name"]):
            for path in filter(Path.is_file, info.rglob("*")):
                name = path.relative_to(site).as_posix()
                if name not in known:
                    yield Change(name, "", state_of(path), canonical_name(stored["name"]))
