"""The lock file of the project that an environment belongs to."""

from __future__ import annotations

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from ninjafix.packages.distribution import canonical_name
from ninjafix.system.files import read_text
from ninjafix.system.text import parse_toml

_TOOLS = ("uv", "poetry", "pdm")
_PYPI = re.compile(r"//pypi\.(python\.)?org/")
DAMAGED = (ValueError, KeyError, TypeError, AttributeError, RecursionError)
MAX_BYTES = 64 << 20


class LockFile(NamedTuple):
    tool: str
    file: Path
    versions: list[str]  # of one package; there may be one for each platform
    url: str  # of the index that it came from, unless that is PyPI


def lock_for(name: str, prefix: str) -> LockFile | None:
    """Return the lock that has this package. `prefix` is that of its environment."""
    key = canonical_name(name)
    for folder in project_folders(Path(prefix)):
        for tool in _TOOLS:
            file = folder / f"{tool}.lock"
            same = [each for each in packages_in(file) if each["name"] == key]
            if same:
                return LockFile(tool, file, [each["version"] for each in same], _index_of(same[0]))
        if lock := _of_pipenv(folder / "Pipfile.lock", key):
            return lock
    return None


def project_folders(environment: Path) -> Iterator[Path]:
    yield environment.parent
    yield from map(Path, read_text(environment / ".project").splitlines())  # pipenv writes it
    # poetry, pdm and uv may keep it elsewhere. The user is then inside the project.
    is_poetrys = environment.parent.name in ("virtualenvs", "venvs")
    for folder in (Path.cwd(), *Path.cwd().parents):
        of_uv = folder / os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
        is_own = is_poetrys or os.path.realpath(of_uv) == os.path.realpath(environment)
        if is_own and (folder / "pyproject.toml").is_file():
            yield folder


def _of_pipenv(file: Path, key: str) -> LockFile | None:
    with contextlib.suppress(*DAMAGED):
        groups = json.loads(read_text(file, MAX_BYTES))
        urls = {each["name"]: each["url"] for each in groups.pop("_meta")["sources"]}
        for group in groups.values():
            for entry in (entry for name, entry in group.items() if canonical_name(name) == key):
                url = os.path.expandvars(urls.get(entry.get("index"), ""))
                return LockFile("pipenv", file, [entry["version"].lstrip("=")], _unless_pypi(url))
    return None


def packages_in(file: Path, table: str = "package") -> list[dict[str, Any]]:
    """Return a lock's entries, or none if it is missing or damaged."""
    with contextlib.suppress(*DAMAGED):
        packages = parse_toml(read_text(file, MAX_BYTES))[table]
        return list(map(_checked, packages))
    return []


def _checked(package: dict[str, Any]) -> dict[str, Any]:
    name = canonical_name(package["name"])
    version = str(package.get("version", ""))
    return {**package, "name": name, "version": version, "source": {**package.get("source", {})}}


def _index_of(package: dict[str, Any]) -> str:
    source = package.get("source", {})
    url = source.get("url", "") if source.get("type") == "legacy" else source.get("registry", "")
    return _unless_pypi(str(url))


def _unless_pypi(url: str) -> str:
    return url if "://" in url and not _PYPI.search(url) else ""
