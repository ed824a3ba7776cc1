"""The lock file of the project that an environment belongs to."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

from ninjafix.packages.distribution import canonical_name
from ninjafix.system.files import read_text
from ninjafix.system.text import parse_toml

_TOOLS = ("uv", "poetry", "pdm")
_MAX_BYTES = 64 << 20


class LockFile(NamedTuple):
    tool: str
    file: Path
    versions: list[str]  # of one package; there may be one for each platform
    url: str  # of the index that it came from, unless that is PyPI


def lock_for(name: str, prefix: str) -> LockFile | None:
    """Return the lock that has this package. `prefix` is that of its environment."""
    environment = Path(prefix)
    here = Path.cwd()
    # poetry and pdm may keep it in a folder of their own. The user is then inside the project.
    named = (
        folder
        for folder in (here, *here.parents)
        if environment.parent.name in ("virtualenvs", "venvs")
        and (folder / "pyproject.toml").is_file()
    )
    for folder in (environment.parent, *named):
        for tool in _TOOLS:
            file = folder / f"{tool}.lock"
            same = [each for each in packages_in(file) if each["name"] == canonical_name(name)]
            if same:
                return LockFile(tool, file, [each["version"] for each in same], _index_of(same[0]))
    return None


def packages_in(file: Path) -> list[dict[str, Any]]:
    """Return a lock's entries, or none if it is missing or damaged."""
    with contextlib.suppress(ValueError, KeyError, TypeError):
        packages = parse_toml(read_text(file, _MAX_BYTES))["package"]
        return [{"version": "", **each, "name": canonical_name(each["name"])} for each in packages]
    return []


def _index_of(package: dict[str, Any]) -> str:
    source = package.get("source", {})
    url = source.get("url", "") if source.get("type") == "legacy" else source.get("registry", "")
    return str(url) if "://" in url and "//pypi.org/" not in url else ""
