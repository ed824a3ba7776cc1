"""What a log says of one error, by name."""

from __future__ import annotations

import re
from typing import Dict, Mapping, Sequence

from ninjafix.logs.scan import Hit, Scan

_LISTED = ("target", "flag", "header", "name", "library")
_MOST_LISTED = 5


class Facts(Dict[str, str]):
    """A fact that is not known is "". A clue that has no value of its own is "yes"."""

    every: Mapping[str, list[str]] = {}  # the values of a fact in all repeats of the error

    def __missing__(self, key: str) -> str:
        return ""

    def fill(self, sentence: str) -> str:
        """Put in the {facts}. Return "" if one is not known."""
        if not all(self[key] for key in re.findall(r"{(\w+)}", sentence)):
            return ""
        listed = {key: _listed(values) for key, values in self.every.items()}
        return sentence.format_map({**self, **listed})


def clues_of(scan: Scan) -> Facts:
    """Of a clue's values the last counts, which is the nearest to the failure."""
    facts = Facts()
    for name, hits in scan.clues.items():
        values = (value for hit in reversed(hits) for value in hit.facts.values() if value)
        facts[name] = next(values, "yes")
    return facts


def facts_of(hits: Sequence[Hit], clues: Facts) -> Facts:
    first = hits[0]
    facts = Facts({**clues, **first.facts}, error=first.line, kind=first.code)
    facts.update(before=first.before, after=first.after)
    values = {key: [hit.facts[key][:120] for hit in hits if hit.facts.get(key)] for key in _LISTED}
    facts.every = {key: list(dict.fromkeys(each)) for key, each in values.items()}
    return facts


def _listed(values: list[str]) -> str:
    shown = ", ".join(values[:_MOST_LISTED])
    return f"{shown} and {len(values) - _MOST_LISTED} more" if values[_MOST_LISTED:] else shown
