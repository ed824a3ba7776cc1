"""Turns the errors in a log into findings, in the words of their failures."""

from __future__ import annotations

import re

from ninjafix.failures.common.catalogue import catalogue
from ninjafix.failures.common.failure import Failure
from ninjafix.failures.common.recognise import Errors, signatures
from ninjafix.logs.facts import Facts, clues_of, facts_of
from ninjafix.logs.scan import Hit
from ninjafix.logs.signature import MASK, WRAPPER
from ninjafix.model.findings import Finding
from ninjafix.model.host import Host
from ninjafix.packages.recipes import recipe_for


def explain(errors: Errors, host: Host) -> list[Finding]:
    """Return one finding for each cause, or else one for the best sign of a failure."""
    clues = clues_of(errors.scan)
    return [_finding(hits, facts_of(hits, clues), host) for hits in grouped(errors)]


def grouped(errors: Errors) -> list[list[Hit]]:
    groups: dict[str, list[Hit]] = {}
    for hit in errors.causes() or filter(None, [errors.sign()]):
        groups.setdefault(hit.code, []).append(hit)
    return list(groups.values())


def _failure_of(hit: Hit) -> Failure:
    unknown = "masked" if hit.code in (MASK, WRAPPER) else "unrecognised"
    return catalogue().get(hit.code) or catalogue()[unknown]


def _finding(hits: list[Hit], facts: Facts, host: Host) -> Finding:
    failure = _failure_of(hits[0])
    summary = ""
    remedy = None
    group = signatures().get(hits[0].signature)
    if group and hits[0].signature.code == failure.code:
        summary = facts.fill(group.summary)
        remedy = group.cure
    if failure.describe and not summary:
        summary = failure.describe(host, facts)
    if failure.remedy and not remedy:
        remedy = failure.remedy(host, facts)
    sentences = [summary or failure.summary, *map(facts.fill, failure.details)]
    message = " ".join(filter(None, sentences))
    recipe = recipe_for(facts["owner"]) if facts["owner"] else None
    package = recipe.name if recipe else facts["owner"]
    if failure.of_package and not re.search(rf"\b{re.escape(package)}\b", message):
        message += f" The package is {package}."
    return Finding(failure.code, message, remedy or failure.usual_remedy, facts["error"], host=host)
