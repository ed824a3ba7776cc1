"""The list of builds that this user has changed: one file for each, so no lock is needed.

The backups do not depend on it, so it is no error if it cannot be written.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Iterable

from ninjafix.system.digest import digest
from ninjafix.system.files import (
    read_json_object,
    read_or_empty,
    try_to_remove,
    try_to_write,
    user_dir,
)

FORMAT = 1


def remember(manifest: Path, outside: Iterable[str] = ()) -> None:
    """Add a build. `outside` lists files outside its folder that the user lets us write."""
    allowed = sorted({*outside, *allowed_outside(manifest)})
    entry = {"format": FORMAT, "manifest": str(manifest), "outside": allowed}
    if _read(_file(manifest)) != entry:
        try_to_write(_file(manifest), json.dumps(entry).encode())


def forget(manifest: Path) -> None:
    try_to_remove(_file(manifest))


def allowed_outside(manifest: Path) -> list[str]:
    allowed = _read(_file(manifest)).get("outside")
    return list(map(str, allowed)) if isinstance(allowed, list) else []


def manifests() -> list[Path]:
    files = (user_dir("state") / "index").glob("*.json")
    return sorted(Path(str(entry["manifest"])) for entry in map(_read, files) if entry)


def remember_site(site: Path) -> None:
    """Add a site-packages folder that has backups of packages."""
    try_to_write(user_dir("state") / "sites" / key_of(site), os.fsencode(site))


def sites() -> list[str]:
    return [
        os.fsdecode(read_or_empty(file)) for file in (user_dir("state") / "sites").glob("?" * 24)
    ]


def key_of(manifest: Path) -> str:
    real = os.path.join(os.path.realpath(manifest.parent), manifest.name)
    return digest(os.fsencode(real))[:24]


def _file(manifest: Path) -> Path:
    return user_dir("state") / "index" / f"{key_of(manifest)}.json"


def _read(file: Path) -> dict[str, Any]:
    entry = read_json_object(file)
    return entry if "manifest" in entry else {}
