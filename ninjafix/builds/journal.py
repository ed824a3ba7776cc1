"""Transactions on a build directory: all changes or none, even if the process dies."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any, Container, Iterable, Iterator, Mapping, NamedTuple

from ninjafix.builds.records import FORMAT, Snapshot, State, as_objects, snapshots
from ninjafix.builds.store import JOURNAL, Store
from ninjafix.manifest.ninja_log import NINJA_FILES, Entry, NinjaLog
from ninjafix.system.digest import digest
from ninjafix.system.files import make_dirs, read_or_empty, stamp, sync_directory, write_file


class Journal(NamedTuple):
    """The state before a change. It is written to disk before the change starts."""

    state: State
    files: dict[str, Snapshot]
    log_dir: str = "."
    log_version: int | None = None
    entries: dict[str, Entry | None] = {}  # noqa: RUF012  # never changed in place
    written: dict[str, list[str]] = {}  # noqa: RUF012  # the hashes of what we put in each file

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            **self._asdict(),
            "state": self.state.as_json(),
            "files": as_objects(self.files),
            "entries": as_objects(self.entries),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Journal:
        return cls(
            State.from_json(stored["state"]),
            snapshots(stored["files"]),
            os.fspath(stored["log_dir"]),
            stored["log_version"],
            {output: entry and Entry(**entry) for output, entry in stored["entries"].items()},
            {name: list(hashes) for name, hashes in stored.get("written", {}).items()},
        )


class Transaction:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.state = store.load()  # saved at the commit
        self.journal = Journal(store.load(), {})
        self.finished = False

    def _save_journal(self, journal: Journal) -> None:
        self.store.write_json(JOURNAL, journal.as_json())
        self.journal = journal

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self.store.directory)

    def write(self, name: str | Path, data: bytes, keep_time: bool = False) -> None:
        path = self.store.writable_path(name, follow=True)
        key = os.path.relpath(os.path.realpath(path), os.path.realpath(self.store.directory))
        files = dict(self.journal.files)
        hashes = self.journal.written.get(key, [])
        if key not in files:
            files[key] = self.store.snapshot(path, keep=True)
        if digest(data) not in hashes:
            written = {**self.journal.written, key: [*hashes, digest(data)]}
            self._save_journal(self.journal._replace(files=files, written=written))
        make_dirs(path.parent)
        write_file(path, data, keep_time=keep_time)

    def record_outputs(self, outputs: Iterable[str], kept: set[str], log_dir: Path) -> None:
        """Record outputs before a build. A rollback restores `kept` and deletes changed others."""
        log = NinjaLog(self.store.writable_path(log_dir / ".ninja_log").parent)
        files = dict(self.journal.files)
        entries = dict(self.journal.entries)
        for output in outputs:
            if output not in files:
                files[output] = self.store.snapshot(self.store.directory / output, output in kept)
                entries[output] = log.entries.get(output)
        if any(output in self.journal.state.seals for output in files):
            # Restored objects also need their header lists back.
            dependencies = self.store.writable_path(log_dir / ".ninja_deps")
            files.setdefault(self._name(dependencies), self.store.snapshot(dependencies, keep=True))
        version = self.journal.log_version if self.journal.entries else log.version
        journal = self.journal._replace(
            files=files, log_dir=self._name(log_dir), log_version=version, entries=entries
        )
        self._save_journal(journal)

    def commit(self) -> None:
        if self.state != self.journal.state:
            self._save_journal(self.journal)
            self.store.save(self.state)
        self.finished = True
        _finish(self.store)

    def roll_back(self, spared: Container[str] = ()) -> None:
        """Undo the changes. Outputs in `spared` stay as built, unless they were backed up."""
        files = {
            name: old for name, old in self.journal.files.items() if old.blob or name not in spared
        }
        journal = self.journal._replace(files=files)
        self.finished = True
        _roll_back(self.store, journal)


@contextlib.contextmanager
def transaction(store: Store) -> Iterator[Transaction]:
    """Commit at the end, or roll back on an exception. The caller must hold the build's lock."""
    recover(store)
    store.create()
    change = Transaction(store)
    try:
        yield change
        if not change.finished:
            change.commit()
    except BaseException:
        if not change.finished:
            with contextlib.suppress(OSError):  # the journal stays, for the next command
                change.roll_back()
        raise


def is_interrupted(store: Store) -> bool:
    return os.path.lexists(store.folder / JOURNAL)


def recover(store: Store) -> None:
    if is_interrupted(store):
        store.load()  # raises if a newer release wrote the store
        _roll_back(store, store.read_json(JOURNAL, Journal.from_json))


def restore_files(
    store: Store, files: Mapping[str, Snapshot], log_dir: Path, sealed: Container[str] = ()
) -> list[str]:
    """Check that every backup is intact, then restore the files. Return those that changed."""
    for name, snapshot in files.items():
        if snapshot.blob:
            store.writable_path(name)
            store.blob(snapshot.blob)
    log = NinjaLog(store.writable_path(log_dir / ".ninja_log").parent)
    changed = [name for name, old in files.items() if stamp(store.directory / name) != old.stamp]
    # Update the log first, so that it never describes a file that is about to be replaced.
    log.update(dict.fromkeys([*changed, *filter(sealed.__contains__, files)]))
    for name, snapshot in files.items():
        if store.may_write(store.directory / name):
            store.restore(store.directory / name, snapshot)
    return changed


def _roll_back(store: Store, journal: Journal) -> None:
    # After a crash, the generator may have written a newer manifest. That one must stay.
    files = {n: old for n, old in journal.files.items() if not _is_newer(store, journal, n)}
    restore_files(store, files, Path(journal.log_dir))
    store.match_folder_owner([*files, *(Path(journal.log_dir, name) for name in NINJA_FILES)])
    log = NinjaLog(store.directory / journal.log_dir)
    if log.version == journal.log_version:
        intact = {n for n, old in journal.files.items() if stamp(store.directory / n) == old.stamp}
        log.update({name: entry for name, entry in journal.entries.items() if name in intact})
    if store.load() != journal.state:
        store.save(journal.state)
    _finish(store)


def _is_newer(store: Store, journal: Journal, name: str) -> bool:
    """Whether someone else has changed a file since we wrote it."""
    path = store.directory / name
    if name not in journal.written or not path.exists():
        return False
    return digest(read_or_empty(path)) not in (*journal.written[name], journal.files[name].blob)


def _finish(store: Store) -> None:
    if is_interrupted(store):
        os.unlink(store.folder / JOURNAL)
        sync_directory(store.folder)
    store.remove_unused()
