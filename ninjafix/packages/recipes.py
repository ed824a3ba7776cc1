"""What is known of well-known packages. recipes.toml has the facts, and describes each key."""

from __future__ import annotations

import os
import re
from typing import Any, Mapping, NamedTuple, Sequence

from ninjafix.machine.settings_file import read_settings
from ninjafix.model.errors import PolicyError
from ninjafix.packages.distribution import canonical_name
from ninjafix.system.cache import data_beside, memoize
from ninjafix.system.files import user_dir

# What PyPI has under a package's name.
SOURCE = "source"
WHEELS = "wheels"
STALE = "stale"
NOTHING = "nothing"
STRANGER = "stranger"
_ON_PYPI = (SOURCE, WHEELS, STALE, NOTHING, STRANGER)

_KINDS = {
    str: "text",
    bool: "true or false",
    int: "a whole number above 0",
    list: "a list of texts",
    dict: "a table of texts",
}
# For some keys, a pattern for each of their texts or names, and that pattern in words.
_VARIABLE = (r"\w+", "the name of a variable")
_FORMS = {
    "pypi": ("|".join(_ON_PYPI), f"{', '.join(_ON_PYPI[:-1])} or {_ON_PYPI[-1]}"),
    "target_format": (r"8\.0[;, ]9\.0a?|80[;, ]90a?", 'like "80;90" or "8.0 9.0a"'),
    "wheels": (r"https://\S+", "a URL that starts with https://"),
    "target_values": (r"[1-9]\d\d?", 'like "80"'),
    **dict.fromkeys(("target_variable", "variables", "optional", "arguments"), _VARIABLE),
}


class Recipe(NamedTuple):
    name: str
    modules: Sequence[str] = []
    origin: str = ""
    pypi: str = SOURCE
    wheels: Sequence[str] = []
    stable_abi: bool = False
    torch_index: bool = False
    companion: bool = False
    checks_cuda: bool = False
    exact_toolkit: bool = False
    jit: bool = False
    variables: Mapping[str, str] = {}
    optional: Mapping[str, str] = {}
    arguments: Mapping[str, str] = {}
    target_variable: str = ""
    target_format: str = "8.0;9.0"
    target_values: Sequence[str] = []
    gb_per_job: int = 0
    kernel_seconds: int = 0
    note: str = ""
    dropped: Mapping[str, str] = {}
    facts: str = ""

    @property
    def requirement(self) -> str:
        """What to ask an installer for, to get this project and no other."""
        return self.name if self.pypi in (SOURCE, WHEELS) else self.origin

    def variables_for(self, modules: Sequence[str] = ()) -> dict[str, str]:
        """Return the variables with which setup.py compiles the package, and these modules too."""
        return {**self.variables, **self.switches_for(modules)}

    def switches_for(self, modules: Sequence[str]) -> dict[str, str]:
        """Return only the variables that turn on those of these modules that are optional."""
        return {
            name: self.variables.get(name, "1")
            for name, pattern in self.optional.items()
            if any(re.fullmatch(pattern, module) for module in modules)
        }

    def is_installed(self, paths: Sequence[str]) -> bool:
        return any(os.path.isdir(f"{path}/{module}") for path in paths for module in self.modules)


@memoize
def recipes() -> list[Recipe]:
    """The user's come first. One with the name of ours replaces only the keys that it has."""
    entries = data_beside(__file__)
    ours = {canonical_name(name): Recipe(name, **entry) for name, entry in entries.items()}
    file = user_dir("config") / "recipes.toml"
    own = []
    if os.path.isfile(file):
        own = read_settings(file, lambda table: [_own(*item, ours) for item in table.items()])
    return [*own, *ours.values()]


def _own(name: str, entry: Any, ours: dict[str, Recipe]) -> Recipe:
    """Check an entry of the user's, and take the recipe that it changes out of `ours`."""
    if not isinstance(entry, dict):
        raise PolicyError(f"{name!r} is outside a recipe", "Put [PACKAGE] on a line above it.")
    try:
        for key, value in entry.items():
            _check(key, value)
    except PolicyError as error:
        raise PolicyError(f"{name!r}: {error}", error.tip) from None
    if "origin" in entry:  # then the name on PyPI is not known to be this project
        entry.setdefault("pypi", NOTHING)
    recipe = ours.pop(canonical_name(name), Recipe(name))._replace(**entry)
    if not recipe.requirement:
        raise PolicyError(f"{name!r}: origin is needed, since PyPI does not have its source")
    return recipe


def _check(key: str, value: Any) -> None:
    defaults = Recipe._field_defaults
    if key not in defaults:
        raise PolicyError(f"unknown key {key!r}", f"The keys are: {', '.join(defaults)}.")
    kind = type(defaults[key])
    names = [value] if isinstance(value, str) else []
    if isinstance(value, (list, dict)):
        names = list(value)
    texts = list(value.values()) if isinstance(value, dict) else names
    are_texts = all(isinstance(text, str) and "\0" not in text for text in texts)
    if type(value) is not kind or not are_texts or (kind is int and value < 1):
        raise PolicyError(f"{key}: expected {_KINDS[kind]}")
    form, in_words = _FORMS.get(key, ("(?s).*", ""))
    for name in names:
        if not re.fullmatch(form, name):
            raise PolicyError(f"{key}: {name!r} is not {in_words}")
    if key in ("modules", "optional", "dropped"):
        for pattern in texts:
            try:
                re.compile(f"|{pattern}|{pattern}")  # longer patterns hold it, some of them twice
            except (re.error, OverflowError) as error:
                cause = getattr(error, "msg", error)
                raise PolicyError(f"{key}: {pattern!r} is no regular expression: {cause}") from None


def recipe_named(name: str) -> Recipe:
    """Return the recipe of a distribution, or an empty one."""
    key = canonical_name(name)
    return next((each for each in recipes() if canonical_name(each.name) == key), Recipe(name))


def recipe_for(name: str) -> Recipe | None:
    """Find a recipe by any spelling of its package's name, or by one of its modules."""
    named = recipe_named(name)
    if named in recipes():
        return named
    top = name.partition(".")[0]
    found = (r for r in recipes() for module in r.modules if re.fullmatch(module, top, re.I))
    return next(found, None)


def known_modules() -> str:
    """Return a pattern for the top-level modules of all recipes."""
    return "|".join(module for recipe in recipes() for module in recipe.modules)
