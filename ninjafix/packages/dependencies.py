"""Fetching what a package needs and the environment lacks. torch is never fetched."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Iterator, Mapping, Sequence

from ninjafix.machine.python import Python
from ninjafix.model.errors import UnfitError
from ninjafix.packages.distribution import Distribution, installed
from ninjafix.packages.installer import Index, Installer, Wanted
from ninjafix.packages.requirements import allows, parse_requirements, requirements_on

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_MAX_VERSIONS_TRIED = 10

Packages = Mapping[str, Distribution]  # by canonical name


class Supplier:
    """The installer's own resolver is not used, since it would fetch or change what is there."""

    def __init__(self, installer: Installer, python: Python, index: Index) -> None:
        self.installer = installer
        self.python = python
        self.index = index
        self.present = {each.key: each for each in installed(python.paths)}

    def for_release(self, new: Distribution, old: Distribution) -> list[Distribution]:
        """Fetch the dependencies that it lacks. Raise if it does not fit the other packages."""
        for other in (each for each in self.present.values() if each.key != new.key):
            for pin in requirements_on(new.key, other, self.python):
                if allows(pin, old.version) and not allows(pin, new.version):
                    raise UnfitError(f"{other} requires {pin}.")
        # The user has lived with what the old version lacked or disliked too.
        before = set(map(str, parse_requirements(old.requirement_lines, self.python)))
        needed = [
            each
            for each in parse_requirements(new.requirement_lines, self.python)
            if str(each) not in before or each.name not in self.present
        ]
        return self._fetch(needed, {**self.present, new.key: new}, "it", may_hide=False)

    def for_build(self, lines: Sequence[str]) -> list[Distribution]:
        """Fetch build requirements. For that build, they hide installed ones that do not fit."""
        needed = parse_requirements(lines, self.python)
        return self._fetch(needed, self.present, "the build", may_hide=True)

    def _fetch(
        self, needed: Iterable[Requirement], have: Packages, user: str, may_hide: bool
    ) -> list[Distribution]:
        fetched: dict[str, Distribution] = {}
        for requirement in needed:
            known = {**have, **fetched}
            there = known.get(requirement.name)
            if there and not allows(requirement, there.version) and not may_hide:
                raise UnfitError(f"{user} requires {requirement}, and {there} is installed.")
            if is_missing(requirement, known):
                found = self._newest_that_fits(requirement, known, may_hide)
            elif there and requirement.extras:
                found = self._fetch(self._of_extras(there, requirement), known, user, may_hide)
            else:
                found = []
            fetched.update((each.key, each) for each in found)
        return list(fetched.values())

    def _of_extras(self, package: Distribution, wanted: Requirement) -> list[Requirement]:
        lines = package.requirement_lines
        usual = list(map(str, parse_requirements(lines, self.python)))
        more = parse_requirements(lines, self.python, wanted.extras)
        return [each for each in more if str(each) not in usual and each.name != package.key]

    def _newest_that_fits(
        self, requirement: Requirement, have: Packages, may_hide: bool
    ) -> list[Distribution]:
        """Return that version, and what it lacks in turn."""
        refusals = []
        for package in self._versions(requirement):
            needed = parse_requirements(package.requirement_lines, self.python, requirement.extras)
            try:
                more = self._fetch(needed, {**have, package.key: package}, str(package), may_hide)
                return [package, *more]
            except UnfitError as refusal:
                refusals.append(refusal)
        raise refusals[0] if refusals else UnfitError(f"{self.index.name} has no {requirement}.")

    def _versions(self, requirement: Requirement) -> Iterator[Distribution]:
        text = f"{requirement.name}{requirement.specifier}"
        if requirement.url:
            text = f"{requirement.name} @ {requirement.url}"
        for _ in range(_MAX_VERSIONS_TRIED):
            wanted = Wanted(text, self.index)
            package = self.installer.wheel(wanted) or self.installer.fetch(wanted)
            if not package:
                return
            yield package
            if requirement.url:  # which holds only one version
                return
            text += f"{'' if text == requirement.name else ','}!={package.version}"


def is_missing(requirement: Requirement, have: Packages) -> bool:
    """An extension must be built against the torch and numpy that it will run with."""
    there = have.get(requirement.name)
    if requirement.name == "torch" or (there and requirement.name == "numpy"):
        return False
    return not (there and allows(requirement, there.version))
