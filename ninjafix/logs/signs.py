"""The signatures that belong to no failure, which signs.toml lists."""

from __future__ import annotations

from typing import Iterator

from ninjafix.logs.signature import Signature
from ninjafix.system.cache import data_beside


def signatures_in(section: str) -> Iterator[Signature]:
    """`section` is "noise" or "signs"."""
    for group in data_beside(__file__)[section]:
        conditions = (
            group.get("needs", ""),
            tuple(group.get("unless", ())),
            group.get("whole", False),
        )
        for template in group["templates"]:
            yield Signature(group["code"], template, *conditions)
