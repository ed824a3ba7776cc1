"""Working out which files a swap changes, from the old package's list and the new wheel."""

from __future__ import annotations

import csv
import json
import os
import shutil
import time
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from ninjafix.model.errors import PackageError, UnfitError
from ninjafix.packages import build_record
from ninjafix.packages.distribution import (
    BINARY,
    Distribution,
    distributions_in,
    hash_of,
    module_path,
)
from ninjafix.packages.journal import (
    Change,
    Folder,
    Journal,
    caches_of,
    environment_of,
    located,
    may_write,
    state_of,
)
from ninjafix.packages.preview import files_added_to
from ninjafix.packages.same_code import is_generated
from ninjafix.packages.source_tree import source_hash
from ninjafix.system.files import make_dirs

_MARK = "ninjafix-swap"  # makes our RECORD differ from that of the user's own install of the wheel


class EditConflict(UnfitError):
    """The user has edited a file that the new package changes too."""


class Swap(NamedTuple):
    journal: Journal
    sources: dict[str, Path]  # the new content, by path
    edits: list[str]  # the user's, which stay
    overwritten: list[str]  # not as the old package installed them, and only in the backup now


def with_missing_files(new: Distribution, old: Distribution) -> Distribution:
    """Give a rebuild the data and Python files that the same version had, and its source lacks."""
    missing = [
        name
        for name in old.record
        if name not in new.record and hash_of(old.root / name) == old.record[name] != ""
        if not (name.startswith(("../", "/", old.info.name)) or BINARY.search(name))
    ]
    for name in missing:
        make_dirs((new.root / name).parent)
        shutil.copy(old.root / name, new.root / name)
    return _with_record(new, {*new.record, *missing})


def adopt_origin(new: Distribution, old: Distribution) -> Distribution:
    """Make a wheel's metadata say where the package really came from, and who installs it."""
    names = set(new.record)
    (new.info / _MARK).write_text(os.urandom(8).hex())
    for name in ("INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json"):
        (new.info / name).unlink(missing_ok=True)
        is_true = name != "direct_url.json" or new.version == old.version or old.project
        if (old.info / name).is_file() and (is_true or "vcs_info" in old.direct_url):
            (new.info / name).write_bytes((old.info / name).read_bytes())
    record = build_record.record_of(new)
    if record.source and old.project:  # it was built in a copy, beside generated files
        record = record._replace(source=source_hash(old.project))
        (new.info / build_record.FILE).write_text(record.as_text())
    return _with_record(new, names)


def _with_record(new: Distribution, names: set[str]) -> Distribution:
    names = names | {path.relative_to(new.root).as_posix() for path in new.info.iterdir()}
    names.add(f"{new.info.name}/RECORD")
    with open(new.info / "RECORD", "w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        for name in sorted(name for name in names if os.path.isfile(new.root / name)):
            path = new.root / name
            is_list = path == new.info / "RECORD"
            rows.writerow([name, "", ""] if is_list else [name, hash_of(path), path.stat().st_size])
    return Distribution(new.info)


def swap_of_package(
    site: Path, old: Distribution, new: Distribution, dependencies: Sequence[Distribution]
) -> Swap:
    """If `site` is not where the old package is, that one stays and is only hidden."""
    is_hidden = not os.path.samefile(site, old.root)
    edits, overwritten = _edits(old, new)
    sources: dict[str, Path] = {}
    owners: dict[str, str] = {}
    for package in (*dependencies, new):
        for name in package.record:
            if may_write(site, "", name):
                sources[name] = package.root / name
                owners[name] = package.key
    sources.update({name: located(old.root, name) for name in edits})
    if is_hidden:  # the preview has links to the files that the user added to it
        links = (name for name in files_added_to(old) if os.path.lexists(new.root / name))
        sources = {**{name: new.root / name for name in links}, **sources}
    others = (each for each in distributions_in(site) if each.key != old.key)
    shared = {name for each in others for name in each.listed_files}
    removed = [] if is_hidden else [name for name in _files_of(old, site) if name not in shared]
    changes = []
    for name in dict.fromkeys([*sources, *removed]):
        after = state_of(sources[name]) if name in sources else ""
        change = Change(name, state_of(located(site, name)), after, owners.get(name, old.key))
        if change.old not in ("", change.new) and name not in old.record and not change.is_metadata:
            overwritten.append(name)
        if change.old or change.new:
            changes.append(change)
    _refuse_if_in_the_way(site, changes, new)
    changes += _stale_caches(site, changes)
    return Swap(_journal(site, old, "", changes), sources, edits, overwritten)


def swap_in_checkout(site: Path, old: Distribution, sources: dict[str, Path]) -> Swap:
    """`sources` are the compiled files. An old one that Python would prefer is removed."""
    stems = {module_path(Path(name)) for name in sources}
    rivals = [str(path) for path in old.binaries if module_path(path) in stems]
    changes = [
        Change(name, state_of(Path(name)), hash_of(sources[name]), old.key) for name in sources
    ]
    changes += [
        Change(name, state_of(Path(name)), "", old.key)
        for name in rivals
        if name not in sources and name.endswith((".abi3.so", f"{module_path(Path(name))}.so"))
    ]
    checkout = os.path.commonpath([str(old.project), *(change.path for change in changes)])
    return Swap(_journal(site, old, checkout, changes), sources, [], [])


def _edits(old: Distribution, new: Distribution) -> tuple[list[str], list[str]]:
    """Return the user's edits that can stay, and the changed files that are not their work."""
    kept = []
    overwritten = []
    for name, installed in old.record.items():
        path = located(old.root, name)
        now = hash_of(path) if installed else ""
        coming = new.record.get(name)
        if now in ("", installed, coming) or old.info in path.parents:
            continue
        if BINARY.search(name):  # it is what is broken, whoever has changed it
            overwritten.append(name)
        elif coming == installed:
            kept.append(name)
        elif name.startswith("../") or (path.suffix == ".py" and is_generated(path)):
            overwritten.append(name)
        else:
            verb = "changes it too" if coming else "does not have it"
            raise EditConflict(f"You have edited {path}, and the new {new} {verb}.")
    return kept, overwritten


def _files_of(old: Distribution, site: Path) -> Iterator[str]:
    for name in old.record:
        if name.endswith(".pyc") and ("__pycache__/" in name or name.startswith(("../", "/"))):
            continue  # these go with their sources, and PYTHONPYCACHEPREFIX puts them anywhere
        if may_write(site, "", name):
            yield name
        elif environment_of(site) != site and os.path.lexists(located(site, name)):
            raise PackageError(f"{old.info} lists {name}, which is outside {environment_of(site)}")
    yield from (p.relative_to(site).as_posix() for p in old.info.rglob("*") if not p.is_dir())


def _refuse_if_in_the_way(site: Path, changes: list[Change], new: Distribution) -> None:
    """A file cannot take the place of a folder, nor a folder that of a file that stays."""
    going = {change.path for change in changes if not change.new}
    written = [change.path for change in changes if change.new and not change.old]
    folders = {parent.as_posix() for name in written for parent in Path(name).parents} - going
    blocked = [name for name in written if os.path.isdir(located(site, name))]
    blocked += [name for name in folders if os.path.isfile(located(site, name))]
    if blocked:
        raise EditConflict(f"{located(site, blocked[0])} is in the way of the new {new}.")


def _stale_caches(site: Path, changes: list[Change]) -> list[Change]:
    known = {change.path for change in changes}
    caches = (
        Change(Path(os.path.relpath(cache, site)).as_posix(), state_of(cache), "", change.owner)
        for change in changes
        if change.old != change.new
        for cache in caches_of(located(site, change.path))
    )
    return [cache for cache in caches if cache.path not in known]


def _journal(site: Path, old: Distribution, checkout: str, changes: list[Change]) -> Journal:
    def parents(selected: Iterator[Change]) -> list[str]:
        found = {parent for change in selected for parent in Path(change.path).parents}
        return sorted(parent.as_posix() for parent in found if parent.name not in ("", ".."))

    written = parents(change for change in changes if change.new)
    new_folders = [name for name in written if not os.path.lexists(located(site, name))]
    old_folders = []
    for name in parents(change for change in changes if not change.new and not checkout):
        if not name.startswith("..") and not os.path.islink(located(site, name)):
            status = os.stat(located(site, name))
            old_folders.append(Folder(name, status.st_mode & 0o7777, status.st_uid, status.st_gid))
    return Journal(old.name, old.version, checkout, changes, new_folders, old_folders, time.time())


def identity(package: Distribution) -> str:
    """Return text that changes when the package is installed again or rebuilt."""
    files = [package.info / "RECORD", *sorted(package.binaries)]
    return json.dumps([str(package.info), *map(state_of, files)])
