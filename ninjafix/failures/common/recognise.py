"""Finds the failures in a log, and tells the causes from what only follows from them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterable, Mapping

from ninjafix.failures.common.catalogue import catalogue
from ninjafix.failures.common.failure import Messages
from ninjafix.logs.missing import NAME, SYMBOL, WHAT, missing_signatures
from ninjafix.logs.owner import with_traceback
from ninjafix.logs.scan import Hit, Scan
from ninjafix.logs.signature import ERROR, MASK, PYTHON, SIGNS, VAGUE, WRAPPER, Signature, expanded
from ninjafix.logs.signs import signatures_in
from ninjafix.logs.window import fold, squeeze

_IDENTITY = ("header", "name", "library", "target", "flag")


@lru_cache(maxsize=None)
def signatures() -> dict[Signature, Messages | None]:
    """Return them in the order in which they are tried, each with the group that it is from."""

    def of_failures(general: bool) -> dict[Signature, Messages]:
        return {
            Signature(failure.code, template, **group.conditions): group
            for failure in catalogue().values()
            for group in (
                *(failure.more_messages() if failure.more_messages else ()),
                *failure.messages,
            )
            if group.general == general
            for template in group.templates
        }

    return {
        **dict.fromkeys(signatures_in("noise")),
        **of_failures(general=False),
        **dict.fromkeys(missing_signatures()),
        **of_failures(general=True),
        **dict.fromkeys(signatures_in("signs")),
    }


@lru_cache(maxsize=None)
def _owners_of(kind: str) -> list[tuple[str, str]]:
    """Return a pattern and a code for each failure that a missing thing of this kind may be."""
    rows = [
        (each, failure.code)
        for failure in catalogue().values()
        for each in failure.missing
        if each.kind == kind
    ]
    rows.sort(key=lambda row: row[0].general)
    return [(expanded(each.pattern), MASK if code == "masked" else code) for each, code in rows]


def _classify(code: str, facts: Mapping[str, str]) -> str:
    if code not in WHAT:
        return code
    value = facts[WHAT[code]].replace("\\", "/")
    # Any program can fail to open a file or to import a module, so that alone is no build error.
    other = ERROR if code in (NAME, SYMBOL) else ""
    owners = (owner for pattern, owner in _owners_of(code) if re.fullmatch(pattern, value))
    return next(owners, other)


class Errors:
    """The errors of one log."""

    def __init__(self, chunks: Iterable[str]) -> None:
        self.scan = Scan(chunks, list(signatures()), _classify)
        self._hits = _active_hits(self.scan)

    def causes(self) -> list[Hit]:
        """Return the recognised errors, root cause first, each once."""
        failures = catalogue()
        known = [hit for hit in self._hits if hit.code in failures]
        known.sort(key=lambda hit: failures[hit.code].rank)
        cascades = any(failures[hit.code].cascades for hit in known)
        merged: dict[tuple[str, ...], Hit] = {}
        for hit in known:
            if cascades and hit.code != "removed-api" and "::" in hit.facts.get("name", ""):
                continue
            key = (hit.code, *(hit.facts.get(name, "") for name in _IDENTITY))
            first = merged.setdefault(key, hit)
            for name, value in hit.facts.items():
                if name == "std":
                    first.facts[name] = max(value, first.facts.get(name, ""))
                elif name not in ("file", "line"):
                    first.facts.setdefault(name, value)
        specific = {key[0] for key in merged if any(key[1:])}
        return [hit for key, hit in merged.items() if any(key[1:]) or hit.code not in specific]

    def sign(self) -> Hit | None:
        """Return the most informative sign of a failure that has no recognised cause."""
        finished = max((hit.position for hit in self.scan.clues.get("success", ())), default=-1)
        for kind in SIGNS:
            for hit in self._hits:
                survived = hit.code in (PYTHON, VAGUE) and hit.position < finished
                if hit.code == kind and not survived:
                    return hit
        return self.scan.logged if finished < 0 else None

    def first_line(self) -> str:
        """Return the first line that reports a real error, safe to print, or ""."""
        wrappers = {hit.line for hit in self._hits if hit.code in (MASK, WRAPPER)}
        strong = [hit for hit in self._hits if hit.code not in (MASK, WRAPPER, PYTHON, VAGUE)]
        weak = [hit for hit in self._hits if hit.line not in wrappers]
        return next((hit.line for hit in strong + weak), "")


def _active_hits(scan: Scan) -> list[Hit]:
    """Return the hits whose `needs` and `unless` conditions hold in this log."""
    shown = {"", *scan.clues, *(hit.code for hit in scan.hits)}
    hits = [hit for hit in scan.hits if hit.signature.needs in shown]
    hits = [hit for hit in hits if not _cancelled(hit, hits, scan)]
    # A weak signature that does not count has still hidden its line from the general ones.
    hits += [
        hit._replace(code=PYTHON if "Error:" in hit.line else VAGUE)
        for hit in scan.hits
        if hit.signature.weak and hit not in hits
        if re.search("(?i)error:|fatal", squeeze(fold(hit.line)))
    ]
    hits.sort(key=lambda hit: hit.position)
    shown = {*scan.clues, *(hit.code for hit in hits)}
    hits = [_in_context(hit._replace(shown=shown)) for hit in hits]
    strong = [hit for hit in hits if not hit.signature.weak]
    return strong if any(hit.code in {*catalogue(), ERROR} for hit in strong) else hits


def _cancelled(hit: Hit, hits: list[Hit], scan: Scan) -> bool:
    unless = hit.signature.unless
    return any(name in scan.clues for name in unless) or any(
        other.code in unless and not other.signature.unless for other in hits
    )


def _in_context(hit: Hit) -> Hit:
    """The same words have other causes in other tracebacks."""
    if hit.code in (ERROR, WRAPPER) and hit.signature.code != SYMBOL:
        return hit
    own = catalogue().get(hit.code)
    hit = with_traceback(hit, find_owner=bool(own and own.of_package))
    for failure in catalogue().values():
        if failure.in_log:
            hit = failure.in_log(hit)
    return hit
