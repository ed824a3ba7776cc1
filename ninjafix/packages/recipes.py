"""What is known of well-known packages. recipes.toml has the facts, and describes each key."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from ninjafix.packages.distribution import canonical_name
from ninjafix.system.text import parse_toml

# What PyPI has under a package's name.
SOURCE = "source"
WHEELS = "wheels"
STALE = "stale"
NOTHING = "nothing"
STRANGER = "stranger"


class Recipe(NamedTuple):
    name: str
    modules: Sequence[str] = ()
    origin: str = ""
    pypi: str = SOURCE
    torch_index: bool = False
    variables: Mapping[str, str] = {}
    note: str = ""
    dropped: Mapping[str, str] = {}

    @property
    def requirement(self) -> str:
        """What to ask an installer for, to get this project and no other."""
        return self.name if self.pypi in (SOURCE, WHEELS) else self.origin

    def variables_for(self, modules: Sequence[str] = ()) -> dict[str, str]:
        """Return the variables with which setup.py compiles the package, and these modules too."""
        return dict(self.variables)


@lru_cache(maxsize=None)
def recipes() -> list[Recipe]:
    entries = parse_toml(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [Recipe(name, **entry) for name, entry in entries.items()]


def recipe_for(name: str) -> Recipe | None:
    """Find a recipe by any spelling of its package's name, or by one of its modules."""
    top = name.partition(".")[0]
    for recipe in recipes():
        if canonical_name(recipe.name) == canonical_name(name):
            return recipe
    return next((r for r in recipes() if re.fullmatch("|".join(r.modules), top, re.I)), None)


def known_modules() -> str:
    """Return a pattern for the top-level modules of all recipes."""
    return "|".join(module for recipe in recipes() for module in recipe.modules)
