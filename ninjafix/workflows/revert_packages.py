"""`revert` for installed packages."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Iterator

from ninjafix.builds import index
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import NinjafixError, PackageError
from ninjafix.packages.backup import PARTIAL, SAVED, Backup, backups_in
from ninjafix.packages.distribution import canonical_name
from ninjafix.repair.environment import Environment
from ninjafix.repair.request import PLANNED, PackageReport, Request
from ninjafix.workflows.package_recovery import kept_note, locked, recover


def sites_to_revert(machine: Machine, request: Request) -> list[str]:
    sites = machine.python.own_sites
    if request.everywhere:
        sites = [*machine.python.site_packages, *index.sites()]
    # Each keeps its spelling, from which the paths of its scripts are counted.
    spelled: dict[str, str] = {}
    for site in sites:
        spelled.setdefault(os.path.realpath(site), site)
    return list(spelled.values())


def revert_packages(machine: Machine, request: Request) -> Iterator[PackageReport]:
    """Undo the last replacement of each named package; with no names, every replacement."""
    sites = sites_to_revert(machine, request)
    recovered = recover(sites, request)
    for backup in recovered:
        yield PackageReport(backup.site, "", backup.name, action="reverted")
    backups = [b for site in sites for b in backups_in(Path(site)) if b.state != PARTIAL]
    if request.packages:
        names = _names(machine, request, [*recovered, *backups])
        names -= {backup.name for backup in recovered}
        backups = [backup for backup in backups if backup.name in names]
    went_back: dict[tuple[Path, str], bool] = {}
    for backup in backups:
        key = (backup.site, backup.name)
        is_latest = key not in went_back
        goes_on = went_back.get(key) and not (request.packages or request.dry_run)
        if is_latest or (goes_on and _is_next(backup)):
            report = _revert(backup, request)
            went_back[key] = report.ok
            yield report


def _names(machine: Machine, request: Request, backups: list[Backup]) -> set[str]:
    """A package may be named by one of its modules."""
    known = {backup.name for backup in backups}
    unknown = [name for name in request.packages if canonical_name(name) not in known]
    by_module = Environment(machine, request.policy).select(unknown) if unknown else []
    return {*map(canonical_name, request.packages), *(each.key for each in by_module)}


def _is_next(backup: Backup) -> bool:
    """An earlier backup is passed over if the user installed the package themselves after it."""
    try:
        return not backup.since.why_not_ours()
    except (NinjafixError, OSError):
        return False


def _revert(backup: Backup, request: Request) -> PackageReport:
    report = PackageReport(backup.site, "", backup.name)
    if not backup.folder.exists():
        return report
    try:
        supplied = sorted({change.owner for change in backup.since.own_changes()} - {backup.name})
        if request.dry_run:
            _refuse_if_changed(backup, request)
        else:
            with locked(backup.site, request):
                if not backup.folder.exists():
                    return report  # another command was first
                _refuse_if_changed(backup, request)
                backup.revert()
    except (NinjafixError, OSError) as error:
        return report.with_error(error)
    journal = backup.journal
    notes = ["Would restore its files." if request.dry_run else "Restored its files."]
    if supplied:
        notes.append(f"That takes away what came with its replacement: {', '.join(supplied)}.")
    if backup.kept:
        notes.append(kept_note(backup))
    action = PLANNED if request.dry_run else "reverted"
    return replace(report, name=journal.name, version=journal.version, action=action, notes=notes)


def _refuse_if_changed(backup: Backup, request: Request) -> None:
    why = backup.since.why_not_ours() if backup.state == SAVED else ""
    if why and not request.force:
        raise PackageError(
            why,
            f"To restore {backup.journal.version} anyway, "
            "and keep a copy of what is in the way, add --force.",
        )
