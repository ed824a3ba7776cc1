"""What a swap changes, written down before it starts. Paths are relative to site-packages."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from ninjafix.packages.distribution import hash_of, record_hash
from ninjafix.system.files import is_within, read_or_empty

FORMAT = 2


class Change(NamedTuple):
    """One file. Its copies in the backup are named by its position in the journal."""

    path: str  # absolute in a source checkout, which does not move with the environment
    old: str  # see `state_of`
    new: str
    owner: str  # the package, or a dependency that comes with it

    @property
    def is_metadata(self) -> bool:
        return bool(re.match(r"[^/]+\.(dist|egg)-info/", self.path))

    @property
    def is_cache(self) -> bool:
        """Python writes these again at any time, so their content is nobody's work."""
        return self.path.endswith(".pyc") and "__pycache__/" in self.path


class Folder(NamedTuple):
    """One that may be left empty and removed. It must come back as it was."""

    path: str
    mode: int
    user: int
    group: int


class Journal(NamedTuple):
    name: str
    version: str  # the old one
    checkout: str  # its folder, if only compiled files are swapped in one
    changes: Sequence[Change]
    new_folders: Sequence[str]
    old_folders: Sequence[Folder]
    time: float

    def as_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT, **self._asdict()}).encode()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Journal:
        journal = cls(**{key: stored[key] for key in cls._fields})
        return journal._replace(
            changes=[Change(*map(str, each)) for each in journal.changes],
            old_folders=[Folder(str(path), *map(int, rest)) for path, *rest in journal.old_folders],
            time=float(journal.time),
        )

    @property
    def paths(self) -> list[str]:
        folders = [*self.new_folders, *(folder.path for folder in self.old_folders)]
        return [*(change.path for change in self.changes), *folders]


def state_of(path: Path) -> str:
    """Return a file's hash, a link's target, or "" if there is neither."""
    if os.path.islink(path):
        return f"link={os.readlink(path)}"
    data = read_or_empty(path, 1 << 28) if _is_list(path) else b""
    # When uv is asked for a package that is there already, it adds this row and sorts the others.
    rows = sorted(row for row in data.splitlines() if b".dist-info/REQUESTED," not in row)
    return record_hash(b"\n".join(rows)) if rows else hash_of(path)


def _is_list(path: Path) -> bool:
    return path.name == "RECORD" and path.parent.suffix == ".dist-info"


def environment_of(site: Path) -> Path:
    """Return the folder that holds a site-packages, and also its `bin` and `share`."""
    layout = re.fullmatch(r"(.+)[\\/][Ll]ib(64)?([\\/]python[^\\/]*)?[\\/]\w+-packages", str(site))
    if layout:
        return Path(layout[1])
    return site.parent if site.name == "site-packages" else site  # the first is Windows' user site


def located(site: Path, name: str) -> Path:
    """Installers count the `..` of a path in RECORD without following links."""
    return Path(os.path.normpath(site / name))


def may_write(site: Path, checkout: str, name: str) -> bool:
    parent = str(located(site, name).parent)
    roots = [str(site), str(environment_of(site)), *filter(None, [checkout])]
    # A user may have moved a package's folder to another disk, and left a link.
    is_below = os.path.join(parent, "").startswith(os.path.join(site, ""))
    return is_below or any(is_within(parent, root) for root in roots)


def caches_of(source: Path) -> list[Path]:
    """Return the compiled copies of a Python file."""
    folder = source.parent / "__pycache__"
    if source.suffix != ".py" or not os.path.isdir(folder):
        return []
    own = re.compile(rf"{re.escape(source.stem)}\.[^.]+(\.opt-\d)?\.pyc")
    return [folder / name for name in os.listdir(folder) if own.fullmatch(name)]
