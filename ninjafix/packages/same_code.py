"""Whether a source or a wheel is the code that a package was installed from. Nothing is run."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterable

from ninjafix.packages.build_record import record_of
from ninjafix.packages.distribution import Distribution, canonical_name, hash_of, record_hash
from ninjafix.packages.project import Project
from ninjafix.packages.source_tree import compiled_sources, files_in, source_hash
from ninjafix.system.files import read_or_empty, read_text

_GENERATED_NAME = re.compile(
    r"(?i)(.*_)?(version|build_?(info|config|meta\w*)|generated|pb2)(_.*)?\.py|__config__\.py"
)
_GENERATED_TEXT = re.compile(r"(?i)\A(\s*#.*\n)*\s*#.*(auto-?generated|generated (by|file))")
_EMPTY = record_hash(b"")
_OWNER_FIELDS = ("Author", "Author-email", "Maintainer", "Home-page", "Project-URL", "Summary")


def is_generated(path: Path) -> bool:
    """Whether a Python file looks as if the build wrote it, so that it differs between builds."""
    return bool(_GENERATED_NAME.fullmatch(path.name) or _GENERATED_TEXT.match(read_text(path, 400)))


def python_files(package: Distribution) -> dict[str, str]:
    """Return the hash of each Python file that its authors wrote, as it was installed."""
    names = (name for name in package.record if name.endswith(".py") and name[:3] != "../")
    hashes = {name: package.record[name] or hash_of(package.root / name) for name in names}
    return {
        name: hashed
        for name, hashed in hashes.items()
        if hashed not in ("", _EMPTY) and not is_generated(package.root / name)
    }


def _first_absent(files: dict[str, str], others: Iterable[Path]) -> str:
    """Compare by content alone, since a build moves files. git and Windows change line ends."""
    hashes: set[str] = set()
    for path in others:
        data = read_or_empty(path)
        unix = data.replace(b"\r\n", b"\n")
        hashes.update(map(record_hash, {data, unix, unix.replace(b"\n", b"\r\n")}))
    return next((name for name, hashed in files.items() if hashed not in hashes), "")


def changed_in_wheel(package: Distribution, wheel: Distribution) -> str:
    """Return one of the package's Python files that the wheel does not have, or ""."""
    files = python_files(package)
    return _first_absent(files, (wheel.root / name for name in files))


def changed_in_source(package: Distribution, folder: Path) -> str:
    """Return one of the package's Python files that is neither in the source nor made by it."""
    sources = [path for path in files_in(folder) if path.suffix == ".py"]
    setup = Project(folder).setup + read_text(folder / "CMakeLists.txt")
    names = {path.name for path in sources}

    def is_made(name: str) -> bool:
        file = name.rpartition("/")[2]
        if file == "__init__.py":  # which setup.py often reads, for the version
            return bool(re.search(r"""__init__\.py.*['"][wa]['"]""", setup))
        is_named = re.search(rf"""['"/]{re.escape(file)}\b""", setup)
        return bool(is_named and (file not in names or re.search(r"\.write(_text)?\(", setup)))

    files = {name: hashed for name, hashed in python_files(package).items() if not is_made(name)}
    absent = _first_absent(files, sources)
    if absent:  # it may be in a folder that `files_in` skips, such as one behind a link
        absent = _first_absent(files, [*sources, *(folder / name for name in files)])
    return absent


def owners(package: Distribution) -> set[str]:
    """Return what its metadata says of who made it. Tools move these from field to field."""
    values = (value for key in _OWNER_FIELDS for value in package.fields(key))
    parts = (part for value in values for part in re.split(r"[<>]|, (?=http)", value))
    labels = {"unknown", "", "homepage", "repository", "source", "documentation", "issues"}
    return {part.strip(' "/').lower() for part in parts} - labels


def why_other_project(package: Distribution, other: Distribution, changed: str) -> str:
    """`other` has the same version, and `changed` is what it lacks of the package's files."""
    if changed:
        return f"its {changed} is not the one that was installed"
    ours, theirs = owners(package), owners(other)
    if ours != theirs and not ours & theirs:
        return "its author and description are not those of the installed one"
    return ""


def is_same_project(package: Distribution, release: Distribution) -> bool:
    """For another version, whose files may all differ."""
    if not set(package.modules) & set(release.modules):
        return False
    ours, theirs = owners(package), owners(release)
    same_files = set(python_files(package).items()) & set(release.record.items())
    return bool(ours == theirs or ours & theirs or len(same_files) > 2)


def why_edited(package: Distribution, folder: Path) -> str:
    """Return how a source folder has changed since the package was installed from it, or ""."""
    installed_at = os.stat(package.info / "direct_url.json").st_mtime
    newer = [path for path in compiled_sources(folder) if path.stat().st_mtime > installed_at]
    recorded = record_of(package).source
    is_edited = recorded != source_hash(folder) if recorded else bool(newer)
    changed = _changed_module(package, folder, installed_at)
    if not (is_edited or changed):
        return ""
    name = Project(folder).declared_name
    if name and canonical_name(name) != package.key:
        return f"{folder} now holds another project, {name}"
    if is_edited:
        changed = os.path.relpath(newer[0], folder) if newer else "a source file"
    return f"{changed} has changed in {folder} since the install"


def _changed_module(package: Distribution, folder: Path, installed_at: float) -> str:
    """Return a Python file that is new or edited. RECORD has the hashes of those installed."""
    known = set(package.record.values())
    names = {Path(name).name for name in python_files(package)}
    differs = changed_in_source(package, folder)
    for path in (path for path in files_in(folder) if path.suffix == ".py" and path.is_file()):
        name = path.relative_to(folder).as_posix()
        if differs and f"/{name}".endswith(f"/{differs}"):
            return name
        is_inside = package.modules.keys() & set(name.split("/")[:-1][:2])
        is_own = is_inside or (differs and path.name in names)
        is_newer = is_own and path.stat().st_mtime > installed_at
        if is_newer and hash_of(path) not in known and not is_generated(path):
            return name
    return ""
