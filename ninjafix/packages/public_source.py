"""Whether a source is PyPI's release, of which others have published wheels, or a fork of it."""

from __future__ import annotations

import os
import tarfile
import zlib
from pathlib import Path
from typing import Iterator

from ninjafix.model.errors import DownloadError
from ninjafix.packages import https
from ninjafix.packages.distribution import Distribution, canonical_name, hash_of, record_hash
from ninjafix.packages.listing import source_archives
from ninjafix.packages.requirements import as_version, public_version
from ninjafix.packages.source_tree import MAX_HASHED_BYTES, MAX_HASHED_FILES, files_in, is_compiled

PYPI = "https://pypi.org/simple"


def changed_from_pypi(source: Path, name: str, connection: https.Connection, scratch: Path) -> str:
    """Return one of its compiled sources that PyPI's lacks. Raises DownloadError."""
    version = public_version(Distribution(source).version)
    for link in source_archives(f"{PYPI}/{canonical_name(name)}/", connection):
        if as_version(link.name[: -len(".tar.gz")].rpartition("-")[2]) == as_version(version):
            with open(scratch / "public.tar.gz", "wb") as file:
                https.fetch(link.url, file, connection, MAX_HASHED_BYTES, "*/*")
            public = hashes_in(scratch / "public.tar.gz")
            own = (path for path in files_in(source) if is_compiled(path.name))
            changed = (path for path in own if hash_of(path) not in public)
            return next((os.path.relpath(path, source) for path in changed), "")
    raise DownloadError("it has no source of that version")


def hashes_in(archive: Path) -> set[str]:
    """Return those of its compiled sources."""
    try:
        with tarfile.open(archive, "r|gz") as members:
            return set(_hashes(members))
    except (tarfile.TarError, zlib.error, EOFError, ValueError) as error:
        raise DownloadError(f"it is damaged: {error}") from error


def _hashes(members: tarfile.TarFile) -> Iterator[str]:
    for number, member in enumerate(members):
        if member.offset_data + member.size > MAX_HASHED_BYTES or number > MAX_HASHED_FILES:
            raise DownloadError("it is too large")
        is_wanted = member.isfile() and is_compiled(os.path.basename(member.name))
        file = members.extractfile(member) if is_wanted else None
        if file:
            yield record_hash(file.read())
