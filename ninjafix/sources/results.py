"""Tells statements that compute a result from hints, and from shortcuts that other code covers."""

from __future__ import annotations

import re

_NAME = r"[A-Za-z_]\w*"
_STARTS = r"(?:^|(?<=[;{}()\n])|(?<=\belse))\s*"
_ASSIGNED = re.compile(
    rf"{_STARTS}(?P<pointer>\*\s*(?:\([^()]*\)\s*)?\(?)?(?P<name>{_NAME})\b"
    r"(?P<part>[\w.]*(?:\s*(?:\[[^;=]*\]|->)(?:[\w.]|->)*)?)\)?\s*(?:[-+*/%|&^]|<<|>>)?=(?!=)"
)
_ASM_OUTPUT = re.compile(rf'"[=+]\w"\s*\(\s*(?P<pointer>\*)?(?P<name>{_NAME})(?P<part>\[?)')
_ATOMIC = re.compile(r"\batomic[A-Z]\w*\s*\(")
_DECLARED = re.compile(rf"\b(?!else\b)\w+(?:>?[ *&]* |>?[ *&]*[*&])({_NAME})\s*(?:\[\w*\]\s*)*[=;]")
# The code after these is the fallback.
_SKIPS = re.compile(r"\b(?:return|continue|goto)\b|\belse\s*\{?\s*$")
_SETTING = re.compile(r"\s*=\s*(?:\d+|true|false)\s*;")
_LOOP_HEAD = re.compile(r"\b(?:for|while)\s*\(([^)]*)")


def result_lines(lost: list[str], rest: str) -> list[int]:
    """Return the indices of the `lost` lines that change memory, or a value that `rest` uses.

    `rest` is what follows them in their function.
    """
    code = "\n".join(lost)
    if _SKIPS.search(code):
        return []
    local = set(_DECLARED.findall(code))
    used = _names(rest)
    counters = _names(" ".join(_LOOP_HEAD.findall(rest)))
    changes = list(_ATOMIC.finditer(code))
    for match in (*_ASSIGNED.finditer(code), *_ASM_OUTPUT.finditer(code)):
        name = match["name"]
        if match["pointer"] or re.search(r"\[|->", match["part"]):
            changes.append(match)
        elif name in used and name not in local:
            # A flag, a tuning constant or a loop's progress tells the rest what is left to do.
            if name in counters or _SETTING.match(code, match.end("name")):
                return []
            changes.append(match)
    # The compiler may name any line of a statement.
    spans = ((match.end(), max(code.find(";", match.end()), match.end())) for match in changes)
    lines = (range(code.count("\n", 0, a), code.count("\n", 0, b) + 1) for a, b in spans)
    return sorted({index for each in lines for index in each})


def _names(code: str) -> set[str]:
    return set(re.findall(_NAME, code))
