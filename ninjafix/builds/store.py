"""A build directory's `.ninjafix/` backup folder, and checks on which files may be written."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
from pathlib import Path
from typing import Any, Callable, Iterable, TypeVar

from ninjafix.builds.nvcc_guard import set_guard
from ninjafix.builds.records import FORMAT, Snapshot, State
from ninjafix.model.errors import NinjafixError, StoreError, describe
from ninjafix.system import files
from ninjafix.system.digest import digest, digest_file
from ninjafix.system.files import open_regular, stamp, write_file

T = TypeVar("T")

FOLDER = ".ninjafix"
SHIM_FOLDER = f"{FOLDER}/compat"
STATE = "state.json"
JOURNAL = "journal.json"


class Store:
    """`outside` lists the files outside `directory` that may be written; None allows all."""

    def __init__(self, directory: Path, outside: Iterable[str] | None = ()) -> None:
        self.directory = directory
        self.folder = directory / FOLDER
        self.outside = None if outside is None else set(outside)
        self.written_outside: set[str] = set()
        if os.path.islink(self.folder):
            raise StoreError(f"{self.folder} is a symbolic link", "Remove it to continue.")

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.folder)

    def load(self) -> State:
        return self.read_json(STATE, State.from_json) if self.exists else State([], {}, {})

    def save(self, state: State) -> None:
        self.write_json(STATE, state.as_json())

    def read_json(self, name: str, read: Callable[[Any], T]) -> T:
        path = self.folder / name
        try:
            with open_regular(path) as file:
                stored = json.load(file)
            if stored["format"] > FORMAT:
                message = f"{path} has format {stored['format']}, from a newer ninjafix"
                raise StoreError(message, "Upgrade ninjafix to work on this build.")
            return read(stored)
        except OSError as error:
            raise self._damaged(describe(error)) from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise self._damaged(f"{path} is damaged") from None

    def write_json(self, name: str, document: dict[str, Any]) -> None:
        write_file(self.folder / name, json.dumps(document, indent=1).encode())

    def _damaged(self, message: str) -> StoreError:
        return StoreError(
            message,
            f"Nothing was changed. The files in {self.folder} with long hexadecimal names are the "
            "backups. To start over, move that folder away and delete .ninja_log beside it.",
        )

    def create(self) -> None:
        """Create the folder atomically, so that one without a state file must be damaged."""
        if self.exists:
            return
        new = self._spare_name()
        new.mkdir()
        try:
            files.match_folder_owner(new)
            write_file(new / ".gitignore", b"*\n")
            write_file(new / STATE, json.dumps(State([], {}, {}).as_json()).encode())
            os.rename(new, self.folder)
        finally:
            shutil.rmtree(new, ignore_errors=True)
        files.sync_directory(self.directory)

    def _spare_name(self) -> Path:
        return self.directory / f"{FOLDER}.{os.urandom(4).hex()}{files.TEMPORARY_SUFFIX}"

    def remove_unused(self) -> None:
        """Delete unused backups, temporary files of killed processes, and an empty store."""
        state = self.load()
        set_guard(self.directory, state.nvcc_guards)  # a rollback or a revert changes the seals
        if self.exists and not state.repairs:
            os.rename(self.folder, self._spare_name())
        kept = state.blobs()
        unused = [path for path in self.folder.glob("?" * 64) if path.name not in kept]
        for path in unused + self.leftovers():
            with contextlib.suppress(OSError):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()

    def leftovers(self) -> list[Path]:
        return [
            p for d in (self.directory, self.folder) for p in d.glob(f".*{files.TEMPORARY_SUFFIX}")
        ]

    def add_blob(self, data: bytes) -> str:
        name = digest(data)
        if not self.has_blob(name):
            write_file(self.folder / name, data)
        return name

    def has_blob(self, name: str) -> bool:
        """Whether this backup is there and undamaged."""
        return digest_file(self.folder / name) == name

    def blob(self, name: str) -> Path:
        path = self.folder / name
        if not self.has_blob(name):
            raise self._damaged(f"the backup {path} is missing or damaged")
        return path

    def snapshot(self, path: Path, keep: bool) -> Snapshot:
        if os.path.islink(path):
            return Snapshot(stamp(path), link=os.readlink(path))
        if not (keep and os.path.isfile(path)):
            return Snapshot(stamp(path))
        name = digest_file(path) or ""
        if not self.has_blob(name):
            files.copy_file(path, self.folder / name)
        return Snapshot(stamp(path), name, stat.S_IMODE(path.stat().st_mode))

    def restore(self, path: Path, snapshot: Snapshot) -> None:
        """Restore a file. If its content was not saved, delete a newer version instead."""
        if snapshot.link:
            if not (os.path.islink(path) and os.readlink(path) == snapshot.link):
                link = path.with_name(self._spare_name().name)
                os.symlink(snapshot.link, link)
                os.replace(link, path)
        elif snapshot.blob and snapshot.stamp:
            if stamp(path) != snapshot.stamp or digest_file(path) != snapshot.blob:
                files.copy_file(self.blob(snapshot.blob), path, snapshot.mode, snapshot.stamp[1])
        elif os.path.islink(path) or (stamp(path) != snapshot.stamp and os.path.isfile(path)):
            os.unlink(path)

    def match_folder_owner(self, names: Iterable[str | Path]) -> None:
        """Give these build outputs, and their folders, the build directory's owner."""
        paths = {Path(os.path.normpath(self.directory / name)) for name in names}
        for path in sorted(paths.union(*(path.parents for path in paths))):
            if path != self.directory and files.is_within(path.parent, self.directory):
                files.match_folder_owner(path)

    def allow(self, path: str) -> None:
        if self.outside is not None:
            self.outside.add(path)

    def may_write(self, path: Path) -> bool:
        real = os.path.join(os.path.realpath(path.parent), path.name)
        if files.is_within(path.parent, self.directory) and path.name != os.pardir:
            return True
        if self.outside is None or real in self.outside:
            self.written_outside.add(real)
            return True
        return False

    def writable_path(self, name: str | Path, follow: bool = False) -> Path:
        """Resolve a path from a manifest or a record. Raise if it may not be written."""
        path = self.directory / name
        if follow and os.path.islink(path):
            path = Path(os.path.realpath(path))
        if not self.may_write(path):
            raise NinjafixError(
                f"{os.path.realpath(path)} is outside the build's folder {self.directory}",
                "Nothing was written there. If that file is meant to change, add --allow-outside.",
            )
        return path
