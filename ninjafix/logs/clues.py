"""The signatures of clues, which clues.toml lists."""

from __future__ import annotations

from ninjafix.logs.signature import Signature
from ninjafix.system.cache import data_beside


def clue_signatures() -> list[Signature]:
    return [
        Signature(name, template, whole=place == "whole")
        for place, clues in data_beside(__file__).items()
        for name, templates in clues.items()
        for template in templates
    ]
