"""Locking a site-packages folder, and clearing up after a replacement that was interrupted."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Iterable, Iterator

from ninjafix.packages.backup import SAVED, Backup, backups_in, lock_of, remove_if_empty
from ninjafix.repair.request import Request
from ninjafix.system.files import StrPath


@contextlib.contextmanager
def locked(site: Path, request: Request) -> Iterator[list[Backup]]:
    """Yield the backups that were put back, since their replacement had been interrupted."""
    with lock_of(site).held(request.break_lock, request.notify):
        try:
            restored = []
            for backup in unfinished_in(site):
                done = backup.recover()
                if done:
                    request.notify(f"{done}: the command that was replacing it was interrupted.")
                if backup.kept:
                    request.notify(kept_note(backup))
                if done and backup.state != SAVED:
                    restored.append(backup)
            yield restored
        finally:
            remove_if_empty(site)


def unfinished_in(site: Path) -> list[Backup]:
    return [backup for backup in backups_in(site) if backup.state != SAVED]


def kept_note(backup: Backup) -> str:
    return f"The files that were in the way, and not ninjafix's, are kept in {backup.kept}"


def unsettled(sites: Iterable[StrPath]) -> list[Path]:
    """Return the folders in which a replacement is running, or was interrupted."""

    def has_signs(site: Path) -> bool:
        lock = lock_of(site)
        return bool(unfinished_in(site) or lock.is_ours or lock.drafts)

    return [site for site in map(Path, sites) if has_signs(site) and os.access(site, os.W_OK)]


def recover(sites: Iterable[StrPath], request: Request) -> list[Backup]:
    if request.dry_run:
        return []
    restored = []
    for site in unsettled(sites):
        with locked(site, request) as backups:
            restored += backups
    return restored
