"""Whether a source is PyPI's release, of which others have published wheels, or a fork of it."""

from __future__ import annotations

import posixpath
import re
import tarfile
import zlib
from pathlib import Path
from typing import Iterator

from ninjafix.model.errors import DownloadError
from ninjafix.packages import https
from ninjafix.packages.distribution import Distribution, canonical_name, hash_of, record_hash
from ninjafix.packages.listing import source_archives
from ninjafix.packages.requirements import as_version, public_version
from ninjafix.packages.same_code import is_generated
from ninjafix.packages.source_tree import MAX_HASHED_BYTES, MAX_HASHED_FILES, files_in, is_compiled

PYPI = "https://pypi.org/simple"

_METADATA = re.compile(r"^PKG-INFO$|\.egg-info/")


def changed_from_pypi(source: Path, name: str, connection: https.Connection, scratch: Path) -> str:
    """Return a file in which it differs from PyPI's. Raises DownloadError."""
    version = public_version(Distribution(source).version)
    for link in source_archives(f"{PYPI}/{canonical_name(name)}/", connection):
        if as_version(link.name[: -len(".tar.gz")].rpartition("-")[2]) == as_version(version):
            with open(scratch / "public.tar.gz", "wb") as file:
                https.fetch(link.url, file, connection, MAX_HASHED_BYTES, "*/*")
            return _difference(source, hashes_in(scratch / "public.tar.gz"))
    raise DownloadError("it has no source of that version")


def _difference(source: Path, public: dict[str, str]) -> str:
    """uv builds in one folder again and again, so it may hold what an earlier build wrote."""
    for name, hashed in public.items():
        is_authors = not (_METADATA.search(name) or is_generated(source / name))
        if is_authors and hash_of(source / name) != hashed:
            return name
    compiled = (path for path in files_in(source) if is_compiled(path.name))
    names = (path.relative_to(source).as_posix() for path in compiled)
    return next((name for name in names if name not in public), "")


def hashes_in(archive: Path) -> dict[str, str]:
    """Return that of each file, by its name in the project."""
    try:
        with tarfile.open(archive, "r|gz") as members:
            return dict(_hashes(members))
    except (tarfile.TarError, zlib.error, EOFError, ValueError) as error:
        raise DownloadError(f"it is damaged: {error}") from error


def _hashes(members: tarfile.TarFile) -> Iterator[tuple[str, str]]:
    for number, member in enumerate(members):
        if member.offset_data + member.size > MAX_HASHED_BYTES or number > MAX_HASHED_FILES:
            raise DownloadError("it is too large")
        file = members.extractfile(member) if member.isfile() else None
        if file and "\0" not in member.name:
            yield posixpath.normpath(member.name).partition("/")[2], record_hash(file.read())
