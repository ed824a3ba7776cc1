"""A uv command as options and operands. uv's own help tells which options take a value."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple, Sequence

from ninjafix.system.process import run_cached, which

_LISTED = re.compile(r"(?m)^ +(?:(-\w), )?(--[\w-]+)( <)?")
# It accepts these singular forms too, and does not list them.
_SINGULAR = re.compile(r"(--(?:requirement|(?:build-)?constraint|override|exclude))$")


class Word(NamedTuple):
    option: str  # by its long name; empty for an operand
    value: str
    typed: list[str]


def options_of(uv: str, *subcommand: str) -> dict[str, tuple[str, bool]]:
    """For each spelling of an option, return its long name and whether it takes a value."""
    text = run_cached([which(uv) or uv, *subcommand, "--help"]).text
    listed = _LISTED.findall(text)
    return {name: (long, bool(value)) for short, long, value in listed for name in (short, long)}


def words_of(arguments: Sequence[str], options: dict[str, tuple[str, bool]]) -> Iterator[Word]:
    rest = iter(arguments)
    for word in rest:
        if not word.startswith("-") or word == "-":
            yield Word("", word, [word])
            continue
        name, _, value = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:])
        unknown = options.get(_SINGULAR.sub(r"\1s", name), (name, False))
        option, takes_value = options.get(name, unknown)
        if takes_value and word == name:
            value = next(rest, "")
            yield Word(option, value, [word, value])
        else:
            yield Word(option, value, [word])
