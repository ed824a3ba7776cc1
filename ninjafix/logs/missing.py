"""Errors which say that a header, name, symbol, library or module is missing."""

from __future__ import annotations

from ninjafix.logs.phrases import NO_FILE
from ninjafix.logs.signature import Signature
from ninjafix.system.cache import data_beside

HEADER = "missing header"
NAME = "missing name"
SYMBOL = "missing symbol"
LIBRARY = "missing library"
MODULE = "missing module"
# For each kind, the fact that says what is missing.
WHAT = {HEADER: "header", NAME: "name", SYMBOL: "name", LIBRARY: "library", MODULE: "module"}


def missing_signatures() -> list[Signature]:
    """Return those for a header in each language, and then those of missing.toml."""
    found = [Signature(HEADER, f"<=(?:error)?>: <header>: {phrase}") for phrase in NO_FILE]
    for kind, templates in data_beside(__file__).items():
        found += [Signature(kind, template) for template in templates]
    return found
