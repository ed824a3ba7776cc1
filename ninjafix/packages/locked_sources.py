"""The very files that a uv.lock or a pylock.toml names. An index may have only a namesake."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple

from ninjafix.model.errors import PackageError
from ninjafix.model.host import Argv
from ninjafix.packages.build_record import record_of
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer import Index, Installer, Wanted
from ninjafix.packages.lock_files import DAMAGED, MAX_BYTES, packages_in, project_folders
from ninjafix.system.files import read_text

_NAMES = ("uv.lock", "pylock.*toml", "requirements/pylock.*toml")
_ON_PYPI = "https://files.pythonhosted.org/"


class Locked(NamedTuple):
    file: Path
    url: str  # of the source archive; empty if there are only wheels
    hashes: Argv
    is_on_pypi: bool


def sources_named(package: Distribution, installer: Installer, prefix: str) -> Iterator[Path]:
    """Unpack each archive that the project's locks name, unless all are PyPI's."""
    entries = list(entries_for(package, locks_of(prefix)))
    if all(entry.is_on_pypi for entry in entries):
        return
    record = record_of(package)
    can_tell_a_fork = record.archive or record.source or "+" in package.version
    for entry in entries:
        if entry.url:
            where = Index(f"{entry.file.name}'s archive")
            yield from filter(None, [installer.source(Wanted(entry.url, where, entry.hashes))])
        elif not can_tell_a_fork:
            raise PackageError(
                f"{entry.file} has {package} only as a wheel that your indexes do not have",
                "Install it from its own source under `ninjafix run`.",
            )


def locks_of(prefix: str) -> list[Path]:
    """A pylock.toml belongs to no environment, so one in the current folder counts too."""
    own = [file for each in project_folders(Path(prefix)) for file in _matching(each, _NAMES)]
    return list(dict.fromkeys([*own, *_matching(Path.cwd(), _NAMES[1:])]))


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def entries_for(package: Distribution, locks: Iterable[Path]) -> Iterator[Locked]:
    """Yield those of the installed version."""
    for file in locks:
        entries = packages_in(file, "package" if file.name == "uv.lock" else "packages")
        if not entries and f'"{package.key}"' in read_text(file, MAX_BYTES):
            raise PackageError(
                f"{file} is damaged, and may say where {package} came from", "Repair or remove it."
            )
        for entry in entries:
            if (entry["name"], entry["version"]) == (package.key, package.version):
                with contextlib.suppress(*DAMAGED, IndexError):
                    yield _locked(entry, file)


def _locked(entry: dict[str, Any], file: Path) -> Locked:
    sdist = entry.get("sdist")
    named = sdist or entry["wheels"][0]
    folder = file.parent / entry["source"].get("registry", "")
    url = str(named.get("url") or (folder / named["path"]).resolve().as_uri())
    hashes = [
        f"sha256:{value}" for name, value in named.get("hashes", {}).items() if name == "sha256"
    ]
    hashes += [str(named["hash"])] if "hash" in named else []
    return Locked(file, url if sdist else "", tuple(hashes), url.startswith(_ON_PYPI))
