"""Whether a source or a wheel is the code that a package was installed from. Nothing is run."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterable

from ninjafix.packages.build_record import record_of
from ninjafix.packages.distribution import (
    BINARY,
    Distribution,
    canonical_name,
    hash_of,
    record_hash,
)
from ninjafix.packages.origin import Origin, archive_hashes, origin_of
from ninjafix.packages.project import Project
from ninjafix.packages.source_tree import compiled_sources, files_in, source_hash
from ninjafix.system.files import read_or_empty, read_text

_GENERATED_NAME = re.compile(
    r"_*(version|git_version_info\w*|build_?(info|config|meta(data)?)|config__)_*\.py"
    r"|(\w*_)?(generated|pb2(_grpc)?)\.py"
)
_GENERATED_TEXT = re.compile(r"(?i)\A(\s*#.*\n)*\s*#.*(auto-?generated|generated (by|file))")
_SHIPPED = (".cu", ".cuh", ".yaml", ".yml")
_EMPTY = record_hash(b"")
_OWNER_FIELDS = ("Author", "Author-email", "Maintainer", "Home-page", "Summary")
_FILES_THAT_VOUCH = 4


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
    changed = _first_absent(files, (wheel.root / name for name in files))
    return changed or _changed_beside_code(package, wheel.root)


def _changed_beside_code(package: Distribution, folder: Path) -> str:
    """Return a kernel or a file of settings that it ships, and that differs in this folder."""
    shipped = (name for name in package.record if name.endswith(_SHIPPED) and package.record[name])
    both = (name for name in shipped if (folder / name).is_file())
    return next((n for n in both if _first_absent({n: package.record[n]}, [folder / n])), "")


def changed_in_source(package: Distribution, folder: Path) -> str:
    """Return one of the package's Python files that is neither in the source nor made by it."""
    sources = [path for path in files_in(folder) if path.suffix == ".py"]
    setup = Project(folder).setup + read_text(folder / "CMakeLists.txt")
    names = {path.name for path in sources}

    def is_made(name: str) -> bool:
        file = re.escape(Path(name).name)
        if Path(name).name not in names:
            return bool(re.search(rf"""['"/]{file}\b""", setup))
        return bool(re.search(rf"""['"/]{file}\b.*(['"][wa]b?['"]|write_text)""", setup))

    files = {name: hashed for name, hashed in python_files(package).items() if not is_made(name)}
    # A build may also compute a file's name. Many others then vouch for the source.
    unknown = [name for name in files if Path(name).name not in names]
    if len(unknown) * _FILES_THAT_VOUCH <= len(files) - len(unknown):
        files = {name: hashed for name, hashed in files.items() if name not in unknown}
    # `files_in` skips some folders, such as those behind a link.
    changed = _first_absent(files, [*sources, *(folder / name for name in files)])
    return changed or _changed_beside_code(package, folder)


def added_in(package: Distribution, folder: Path) -> str:
    """Return a Python file of a wheel or source that the package does not have, or ""."""
    known = {"", *package.record.values()}
    for path in files_in(folder):
        name = path.relative_to(folder)
        is_module = path.suffix == ".py" and package.modules.keys() & set(name.parts[:-1][:2])
        if is_module and hash_of(path) not in known and not is_generated(path):
            return name.as_posix()
    return ""


def other_data(wheel: Distribution, folder: Path) -> str:
    """Return a file of a wheel that the source has too, with other content, or ""."""
    for name, hashed in wheel.record.items():
        path = next(filter(os.path.isfile, (folder / name, folder / "src" / name)), None)
        is_authors = path and not (BINARY.search(name) or is_generated(path))
        if path and is_authors and _first_absent({name: hashed}, [path]):
            return name
    return ""


def owners(package: Distribution) -> set[str]:
    """Return what its metadata says of who made it. Tools move these from field to field."""
    values = [value for key in _OWNER_FIELDS for value in package.fields(key)]
    values += [value.partition(",")[2] for value in package.fields("Project-URL")]
    parts = (part.strip(' "/').lower() for value in values for part in re.split("[<>]", value))
    return set(parts) - {"unknown", ""}


def why_other_project(
    package: Distribution, other: Distribution, changed: str, folder: Path
) -> str:
    """`other` has the same version and its files in `folder`. `changed` is one that it lacks."""
    ours = owners(package)
    theirs = owners(other)
    if not (changed or ours or python_files(package)):
        changed = added_in(package, folder)
    if changed:
        return f"its {changed} is not the one that was installed"
    if ours != theirs and not ours & theirs:
        return "its author and description are not those of the installed one"
    return ""


def is_same_project(package: Distribution, release: Distribution) -> bool:
    """For another version, whose files may all differ."""
    if not set(package.modules) & set(release.modules):
        return False
    ours = owners(package)
    theirs = owners(release)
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


def why_rewritten(package: Distribution) -> str:
    """The same for a source archive. uv records no hash, so with no record only its time tells."""
    archive = package.local_origin
    if not (archive and origin_of(package) is Origin.ARCHIVE and archive.is_file()):
        return ""
    is_known = archive_hashes(package) or record_of(package).source
    written = archive.stat()  # a file that is moved into its place keeps its own mtime
    installed_at = os.stat(package.info / "direct_url.json").st_ctime
    is_newer = max(written.st_mtime, written.st_ctime) > installed_at
    return f"{archive} was written after the install" if is_newer and not is_known else ""


def _changed_module(package: Distribution, folder: Path, installed_at: float) -> str:
    """Return one of its files that is new or edited. RECORD has the hashes of those installed."""
    known = set(package.record.values())
    differs = changed_in_source(package, folder)
    listed = [name for name in package.record if not BINARY.search(name) and "/" in name]
    endings = tuple(f"/{name}" for name in listed)
    moved = {Path(name).name for name in python_files(package)} if differs else set()
    for path in filter(Path.is_file, files_in(folder)):
        name = path.relative_to(folder).as_posix()
        if differs and f"/{name}".endswith(f"/{differs}"):
            return name
        if path.stat().st_mtime <= installed_at or is_generated(path):
            continue
        is_module = path.suffix == ".py" and package.modules.keys() & set(name.split("/")[:-1][:2])
        is_own = is_module or f"/{name}".endswith(endings) or path.name in moved
        if is_own and hash_of(path) not in known:
            return name
    return ""


def left_out_of(wheel: Distribution, folder: Path) -> str:
    """Return a module of a source that the wheel lacks, although it has the package around it."""
    for root in (folder, folder / "src"):
        for name in (name for name in wheel.record if name.endswith("/__init__.py")):
            for path in sorted((root / name).parent.glob("*.py")):
                module = path.relative_to(root).as_posix()
                if module not in wheel.record and not is_generated(path):
                    return module
    return ""
