"""Common libraries that extensions include but do not ship, and the packages that have them."""

from __future__ import annotations

import re
from typing import NamedTuple

from ninjafix.system.cache import data_beside


class Library(NamedTuple):
    name: str
    headers: str  # a pattern for the names in #include
    conda: str  # the package on conda-forge
    apt: str
    dnf: str
    links: str = ""  # a pattern for the names after -l


def _libraries() -> list[Library]:
    return [Library(name, **entry) for name, entry in data_beside(__file__).items()]


def library_with_header(header: str) -> Library | None:
    return next((each for each in _libraries() if re.fullmatch(each.headers, header)), None)


def library_linked_as(name: str) -> Library | None:
    return next(
        (each for each in _libraries() if each.links and re.fullmatch(each.links, name)), None
    )
