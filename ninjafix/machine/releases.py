"""What each CUDA release accepts, and which driver it needs. releases.toml has the facts."""

from __future__ import annotations

from typing import NamedTuple

from ninjafix.model.versions import parse_version
from ninjafix.system.cache import data_beside, memoize


class Release(NamedTuple):
    first: tuple[int, ...]
    last: tuple[int, ...]
    targets: frozenset[str]
    max_std: int
    max_gcc: int


@memoize
def known_releases() -> list[Release]:
    """Return them oldest first."""
    return [
        Release(
            parse_version(entry["first"]),
            parse_version(entry["last"]),
            frozenset(entry["targets"].split()),
            entry["max_std"],
            entry["max_gcc"],
        )
        for entry in data_beside(__file__)["releases"]
    ]


def release_of(version: tuple[int, ...] | None) -> Release | None:
    return next((r for r in known_releases() if version and r.first <= version[:2] <= r.last), None)


def cuda_of_driver(branch: int) -> tuple[int, ...] | None:
    drivers = data_beside(__file__)["drivers"]
    return max((parse_version(cuda) for cuda in drivers if drivers[cuda] <= branch), default=None)


def releases_with(target: str) -> list[Release]:
    """Return the releases that can compile for a target such as `90a`, oldest first."""
    return [release for release in known_releases() if target in release.targets]
