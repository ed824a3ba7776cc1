"""What distributions require of each other, as the packaging specifications define it."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Iterable

from ninjafix.machine.python import Python
from ninjafix.packages.distribution import Distribution, canonical_name

if TYPE_CHECKING:
    from packaging.requirements import Requirement
    from packaging.version import Version


def parse_requirements(
    lines: Iterable[str], python: Python, extras: Iterable[str] = ()
) -> list[Requirement]:
    """Return those that apply to this Python. Their names are canonical."""
    from packaging.requirements import Requirement

    facts = {
        "python_full_version": python.version,
        "implementation_version": python.version,
        "python_version": python.version.rpartition(".")[0],
    }
    cases = [{**facts, "extra": extra} for extra in ("", *extras)]
    found = []
    for line in lines:
        with contextlib.suppress(ValueError):
            requirement = Requirement(line)
            requirement.name = canonical_name(requirement.name)
            if not requirement.marker or any(map(requirement.marker.evaluate, cases)):
                requirement.marker = None
                found.append(requirement)
    return found


def requirements_on(name: str, package: Distribution, python: Python) -> list[Requirement]:
    if name not in package.required_names:
        return []
    declared = parse_requirements(package.requirement_lines, python)
    return [requirement for requirement in declared if requirement.name == name]


def allows(requirement: Requirement, version: str) -> bool:
    parsed = as_version(version)
    return not parsed or requirement.specifier.contains(parsed, prereleases=True)


def as_version(text: str) -> Version | None:
    from packaging.version import InvalidVersion, Version

    with contextlib.suppress(InvalidVersion):
        return Version(text)
    return None


def public_version(text: str) -> str:
    """Return the version in its normal form, without a local part such as `+cu121`."""
    version = as_version(text)
    return version.public if version else text
