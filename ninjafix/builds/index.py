"""The list of builds that this user has changed: one file for each, so no lock is needed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import Any, Iterable

from ninjafix.system.files import read_json_object, read_or_empty, user_dir, write_file

FORMAT = 1


def remember(manifest: Path, outside: Iterable[str] = ()) -> None:
    """Add a build. `outside` lists files outside its folder that the user lets us write."""
    allowed = sorted({*outside, *allowed_outside(manifest)})
    entry = {"format": FORMAT, "manifest": str(manifest), "outside": allowed}
    if _read(_file(manifest)) != entry:
        _try_to_write(_file(manifest), json.dumps(entry).encode())


def forget(manifest: Path) -> None:
    with contextlib.suppress(OSError):
        _file(manifest).unlink()


def allowed_outside(manifest: Path) -> list[str]:
    allowed = _read(_file(manifest)).get("outside")
    return list(map(str, allowed)) if isinstance(allowed, list) else []


def manifests() -> list[Path]:
    files = (user_dir("state") / "index").glob("*.json")
    return sorted(Path(str(entry["manifest"])) for entry in map(_read, files) if entry)


def remember_site(site: Path) -> None:
    """Add a site-packages folder that has backups of packages."""
    _try_to_write(user_dir("state") / "sites" / key_of(site), os.fsencode(site))


def sites() -> list[str]:
    return [
        os.fsdecode(read_or_empty(file)) for file in (user_dir("state") / "sites").glob("?" * 24)
    ]


def key_of(manifest: Path) -> str:
    real = os.path.join(os.path.realpath(manifest.parent), manifest.name)
    return hashlib.sha256(os.fsencode(real)).hexdigest()[:24]


def _file(manifest: Path) -> Path:
    return user_dir("state") / "index" / f"{key_of(manifest)}.json"


def _try_to_write(file: Path, data: bytes) -> None:
    with contextlib.suppress(OSError):  # the backups do not depend on the index
        file.parent.mkdir(parents=True, exist_ok=True)
        write_file(file, data)


def _read(file: Path) -> dict[str, Any]:
    entry = read_json_object(file)
    return entry if "manifest" in entry else {}
