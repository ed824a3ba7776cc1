"""What the user has installed, removed or edited since a swap began."""

from __future__ import annotations

import os
from pathlib import Path

from ninjafix.packages.distribution import Distribution, canonical_name, distributions_in, hash_of
from ninjafix.packages.journal import Change, Journal, located, state_of


class SinceSwap:
    """An `owner` is the canonical name of the package, or of a dependency that came with it."""

    def __init__(self, site: Path, journal: Journal) -> None:
        self.site = site
        self.journal = journal
        self.name = canonical_name(journal.name)

    def why_not_ours(self) -> str:
        """Return what someone else has done to the files that the swap wrote, or ""."""
        for change in self.own_changes():
            if change.old == change.new or change.is_cache:
                continue
            now = state_of(located(self.site, change.path))
            is_whole = os.path.isabs(change.path) or change.path.endswith("/RECORD")
            if is_whole and now != change.new and change.owner == self.name:
                return f"{self.journal.name} was reinstalled or removed after ninjafix replaced it"
            if now not in ("", change.new):
                path = located(self.site, change.path)
                return f"{path} was changed after ninjafix replaced {self.journal.name}"
        if self.other_installs(self.name):
            return f"{self.journal.name} was reinstalled after ninjafix replaced it"
        return ""

    @property
    def owners(self) -> set[str]:
        return {change.owner for change in self.journal.changes}

    def is_whole(self, owner: str) -> bool:
        own = (change for change in self.journal.changes if change.owner == owner)
        return all(state_of(located(self.site, change.path)) == change.new for change in own)

    def own_changes(self) -> list[Change]:
        """Leave out the dependencies that the user has since installed, or come to need."""
        supplied = self.owners - {self.name}
        if not supplied:
            return list(self.journal.changes)
        theirs = {name for name in supplied if self.other_installs(name)}
        for package in distributions_in(self.site):
            if package.key not in self.owners and package.info.stat().st_mtime > self.journal.time:
                theirs |= package.required_names & supplied
        for _ in supplied:  # and what those need in turn
            needed = (each.required_names for name in theirs for each in self.records(name))
            theirs = theirs.union(*needed) & supplied
        return [change for change in self.journal.changes if change.owner not in theirs]

    def records(self, owner: str) -> list[Distribution]:
        found = (each for each in distributions_in(self.site) if _name_of(each) == owner)
        return [each for each in found if each.listed_files]

    def other_installs(self, owner: str) -> list[Distribution]:
        """Return the installs that are neither the old one nor ours, by their lists of files."""
        known = {
            (change.path, state)
            for change in self.journal.changes
            if change.is_metadata
            for state in (change.old, change.new)
        }
        if not known:
            return []
        return [
            install
            for install in self.records(owner)
            if (list_of(install), state_of(self.site / list_of(install))) not in known
        ]

    def was_reinstalled(self, owner: str) -> bool:
        changes = self.journal.changes
        if not any(change.is_metadata for change in changes):  # a checkout's compiled files
            return any(
                state_of(located(self.site, c.path)) not in ("", c.old, c.new) for c in changes
            )
        lists = [c for c in changes if c.owner == owner and c.path.endswith("/RECORD")]
        always_listed = any(each.old for each in lists) and any(each.new for each in lists)
        return bool(self.other_installs(owner) or (always_listed and not self.records(owner)))

    def installed_anew(self, moment_ns: int) -> list[Distribution]:
        """Return an install of the very files that the swap wrote, made by an installer since."""
        lists = {c.path: c.new for c in self.journal.changes if c.old != c.new}
        found = []
        for install in self.records(self.name):
            path = self.site / list_of(install)
            is_ours = lists.get(list_of(install)) == state_of(path)
            if is_ours and path.stat().st_ctime_ns > moment_ns:
                hashes = install.record.items()
                is_whole = all(
                    hash_of(located(self.site, name)) == each for name, each in hashes if each
                )
                found += [install] if is_whole else []
        return found

    def has_new_code(self) -> bool:
        """It may have been edited since, but not removed or put back."""
        written = (c for c in self.journal.changes if c.new and not c.is_metadata)
        states = ((change, state_of(located(self.site, change.path))) for change in written)
        return all(now == change.new or now not in ("", change.old) for change, now in states)


def _name_of(install: Distribution) -> str:
    return canonical_name(install.info.stem.partition("-")[0])  # it may have no METADATA yet


def list_of(install: Distribution) -> str:
    has_record = os.path.lexists(install.info / "RECORD")
    return f"{install.info.name}/{'RECORD' if has_record else 'installed-files.txt'}"


def paths_of(install: Distribution) -> list[str]:
    return [*install.listed_files, list_of(install)]
