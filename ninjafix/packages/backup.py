"""Carrying out a swap and undoing it. Every step can be repeated, so both survive a crash.

A backup is a folder `NAME.NUMBER.STATE` in `site-packages/.ninjafix/`. It holds the journal, and a
copy of each old file.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import tempfile
from functools import cached_property
from pathlib import Path
from typing import ContextManager, Iterable, Mapping

from ninjafix.builds.lock import Lock
from ninjafix.model.errors import InUseError, StoreError
from ninjafix.packages import file_steps
from ninjafix.packages.backup_format_1 import merge_shared_list, migrated
from ninjafix.packages.distribution import BINARY, Distribution, canonical_name, distributions_in
from ninjafix.packages.journal import (
    FORMAT,
    Change,
    Journal,
    caches_of,
    located,
    may_write,
    state_of,
)
from ninjafix.packages.since_swap import SinceSwap, paths_of
from ninjafix.system.files import (
    give,
    is_in_use,
    make_dirs,
    match_folder_owner,
    read_or_empty,
    sync_directory,
    write_file,
)

PARTIAL = "partial"  # it is being written or deleted, and the package is whole
PENDING = "pending"  # the package may be half replaced, and the old files must come back
FINISHING = "finishing"  # the new files are in place, and their metadata must follow
SAVED = "saved"

_FOLDER = ".ninjafix"
_JOURNAL = "backup.json"
_NEW = "new"
_NAME = re.compile(rf"([^.]+)(\.\d+)?\.({PARTIAL}|{PENDING}|{FINISHING}|{SAVED})")


class Backup:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.site = folder.parents[1]
        self.name, _, number = folder.stem.partition(".")
        self.number = int(number or 0)
        self.kept: Path | None = None  # where an undo has put files that were not ours

    @property
    def state(self) -> str:
        return self.folder.suffix[1:]

    @cached_property
    def journal(self) -> Journal:
        path = self.folder / _JOURNAL
        with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
            stored = json.loads(read_or_empty(path))
            if stored["format"] > FORMAT:
                raise StoreError(f"{path} is from a newer ninjafix", "Upgrade ninjafix.")
            if stored["format"] == 1:
                journal = migrated(stored, self.folder)
            else:
                journal = Journal.from_json(stored)
            copies = (self.folder / str(n) for n, each in enumerate(journal.changes) if each.old)
            is_safe = all(may_write(self.site, journal.checkout, name) for name in journal.paths)
            if is_safe and all(map(os.path.lexists, copies)):
                return journal
        raise StoreError(f"the backup in {self.folder} is damaged", "Nothing was changed.")

    @property
    def since(self) -> SinceSwap:
        return SinceSwap(self.site, self.journal)

    def swap(self, journal: Journal, sources: Mapping[str, Path]) -> None:
        """Save the old files, and put `sources` in their place. After an error, undo that."""
        _refuse_if_loaded(self.site, journal)
        self.journal = journal
        try:
            self._fill(sources)
            self._enter(PENDING)
            self._put_new(is_metadata=False)
            self._enter(FINISHING)
            self._finish()
        except BaseException:
            if self.state in (PENDING, FINISHING):
                self._enter(PENDING)
                self._undo(journal.changes)
            if self.state != SAVED:
                self.discard()
            raise

    def _fill(self, sources: Mapping[str, Path]) -> None:
        make_dirs(self.folder / _NEW)
        for number, change in enumerate(self.journal.changes):
            path = located(self.site, change.path)
            if change.old:
                file_steps.duplicate(path, self.folder / str(number))
            if change.new not in ("", change.old):
                file_steps.copy_as_successor(
                    sources[change.path], self.folder / _NEW / str(number), path
                )
        write_file(self.folder / _JOURNAL, self.journal.as_bytes())

    def _put_new(self, is_metadata: bool) -> None:
        changes = enumerate(self.journal.changes)
        steps = [(n, c) for n, c in changes if c.is_metadata == is_metadata and c.old != c.new]
        for number, change in sorted(steps, key=lambda step: _order(step[1], step[1].new)):
            path = located(self.site, change.path)
            with _optional_if(change.is_cache):
                if not change.new:
                    file_steps.remove(path)
                elif state_of(path) != change.new:
                    file_steps.place(self.folder / _NEW / str(number), path)

    def _finish(self) -> None:
        self._put_new(is_metadata=True)
        self._settle()

    def _settle(self) -> None:
        """Keep the backup, and delete what only the swap needed."""
        file_steps.prune(located(self.site, folder.path) for folder in self.journal.old_folders)
        self._enter(SAVED)
        shutil.rmtree(self.folder / _NEW, ignore_errors=True)

    def recover(self) -> str:
        """Complete or undo what a killed command left. Return what was done, in words."""
        if self.state == PARTIAL:
            self.discard()
            return ""
        # While it is pending, ninjafix writes no RECORD of the new version.
        entered = self.folder.stat().st_ctime_ns
        anew = self.since.installed_anew(entered) if self.state == PENDING else []
        if anew or self.since.was_reinstalled(self.name):
            self._give_way(anew)
            return f"Left {self.name} as you have since installed or removed it"
        if self.state == FINISHING and self.since.has_new_code():
            self._finish()
            return f"Finished replacing {self.name}"
        self._restore()
        return f"Restored {self.name}"

    def revert(self) -> None:
        """Put the old files back. Whatever is in their way and not ours is moved to `kept`."""
        self._adopt(self.since.other_installs(self.name))
        _refuse_if_loaded(self.site, self.journal)
        self._restore()

    def _restore(self) -> None:
        stored = read_or_empty(self.folder / _JOURNAL)
        if json.loads(stored)["format"] == 1:
            merge_shared_list(json.loads(stored), self.folder)
        if stored != self.journal.as_bytes():
            write_file(self.folder / _JOURNAL, self.journal.as_bytes())
        self._enter(PENDING)
        self._undo(self.since.own_changes())
        self.discard()

    def _adopt(self, installs: list[Distribution]) -> None:
        """Extend the journal, so that undoing it also takes away these installs of the package."""
        if not installs and self.since.records(self.name):
            return
        changes = {change.path: change for change in self.journal.changes}
        changes.update({c.path: c._replace(new="") for c in changes.values() if c.old == c.new})
        folders = set(self.journal.new_folders)
        known = {folder.path for folder in self.journal.old_folders}
        for name in (name for install in installs for name in paths_of(install)):
            if may_write(self.site, self.journal.checkout, name):
                changes.setdefault(name, Change(name, "", "", self.name))
                folders.update(p.as_posix() for p in Path(name).parents if ".." not in p.parts)
            if name.endswith(".dist-info/RECORD"):
                changes[name] = changes[name]._replace(new=state_of(located(self.site, name)))
        new_folders = sorted(folders - known - {"."})
        self.journal = self.journal._replace(changes=[*changes.values()], new_folders=new_folders)

    def _undo(self, changes: Iterable[Change]) -> None:
        numbers = {change.path: number for number, change in enumerate(self.journal.changes)}
        for folder in sorted(self.journal.old_folders):
            if not os.path.lexists(located(self.site, folder.path)):
                os.mkdir(located(self.site, folder.path))
                give(located(self.site, folder.path), folder.user, folder.group)
                os.chmod(located(self.site, folder.path), folder.mode)
        saved_caches = {located(self.site, change.path) for change in changes if change.is_cache}
        for change in sorted(changes, key=lambda each: _order(each, each.old)):
            path = located(self.site, change.path)
            copy = self.folder / str(numbers[change.path])
            file_steps.remove(file_steps.temporary(path))
            if change.old == change.new != "" and os.path.lexists(path):
                continue  # the swap did not touch it, so an edit stays
            now = state_of(path)
            saved = state_of(copy)
            if now == saved or (now == change.old and change.is_metadata):
                continue
            if now not in ("", change.new) and not change.is_cache:
                self._keep(change.path)
            for cache in set(caches_of(path)) - saved_caches:
                with _optional_if(is_cache=True):
                    file_steps.remove(cache)
            with _optional_if(change.is_cache):
                if saved:
                    file_steps.place(copy, path)
                else:
                    file_steps.remove(path)
        self._prune_new_folders()

    def _prune_new_folders(self) -> None:
        caches = {located(self.site, c.path).with_name("__pycache__") for c in self.journal.changes}
        old = {located(self.site, folder.path) for folder in self.journal.old_folders}
        file_steps.prune(
            [*(caches - old), *(located(self.site, name) for name in self.journal.new_folders)]
        )

    def _keep(self, name: str) -> None:
        if not self.kept:
            self.kept = Path(tempfile.mkdtemp(prefix=f"{self.name}-kept-", dir=self.folder.parent))
            match_folder_owner(self.kept)
        parts = [part for part in Path(name).parts if part not in ("..", Path(name).anchor)]
        make_dirs(self.kept.joinpath(*parts).parent)
        file_steps.duplicate(located(self.site, name), self.kept.joinpath(*parts))

    def _give_way(self, anew: list[Distribution]) -> None:
        """Leave the user's own install. Take away only the files of ours that lie around it."""
        if not self.journal.checkout:
            self._remove_loose_files(anew)
        self._prune_new_folders()
        self._settle()

    def _remove_loose_files(self, anew: list[Distribution]) -> None:
        installs = distributions_in(self.site)
        ours = {change.path for change in self.journal.changes if change.path.endswith("/RECORD")}
        others = anew + [d for d in installs if f"{d.info.name}/RECORD" not in ours]
        others += [d for owner in self.since.owners for d in self.since.other_installs(owner)]
        listed = {name for install in others for name in paths_of(install)}
        whole = [
            owner
            for owner in self.since.owners
            if owner != self.name and self.since.is_whole(owner)
        ]
        for change in self.journal.changes:
            path = located(self.site, change.path)
            file_steps.remove(file_steps.temporary(path))
            is_loose = change.path not in listed and change.owner not in whole
            if is_loose and change.old != change.new and state_of(path) in (change.old, change.new):
                file_steps.remove(path)

    def _enter(self, state: str) -> None:
        if state != self.state:
            self.folder = self.folder.rename(self.folder.with_suffix(f".{state}"))
            sync_directory(self.folder.parent)

    def discard(self) -> None:
        """Rename it first, so that a half-deleted backup is never used."""
        self._enter(PARTIAL)
        shutil.rmtree(self.folder, ignore_errors=True)


def backups_in(site: Path) -> list[Backup]:
    """Return them in any state, the latest first."""
    folders = (path for path in (site / _FOLDER).glob("*") if _NAME.fullmatch(path.name))
    return sorted(map(Backup, folders), key=lambda backup: (-backup.number, backup.name))


def new_backup(site: Path, name: str) -> Backup:
    number = max((backup.number for backup in backups_in(site)), default=0) + 1
    return Backup(site / _FOLDER / f"{canonical_name(name)}.{number}.{PARTIAL}")


def lock_of(site: Path) -> Lock:
    return Lock(site / ".ninjafix-lock", is_a_file=False)


def remove_if_empty(site: Path) -> None:
    file_steps.prune([site / _FOLDER])


def _optional_if(is_cache: bool) -> ContextManager[None]:
    """After one `sudo python`, caches are root's. Python ignores one whose source has changed."""
    return contextlib.suppress(PermissionError) if is_cache else contextlib.nullcontext()


def _order(change: Change, wanted: str) -> tuple[int, ...]:
    """An installer that comes after a crash must find a RECORD, and metadata only for whole code.

    Other files are removed before any is written, in case the disk is full.
    """
    is_list = change.path.endswith("/RECORD")
    if not change.is_metadata:
        return 0, bool(wanted)
    return (1, not is_list) if wanted else (2, is_list)


def _refuse_if_loaded(site: Path, journal: Journal) -> None:
    for change in journal.changes:
        if BINARY.search(change.path) and is_in_use(located(site, change.path)):
            raise InUseError(located(site, change.path))
