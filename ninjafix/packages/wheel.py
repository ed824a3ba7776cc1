"""Wheel files: their compatibility tags, and unpacking one to examine it."""

from __future__ import annotations

import contextlib
import re
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Iterator

from ninjafix.machine.python import Python
from ninjafix.model.errors import PackageError
from ninjafix.model.versions import parse_version
from ninjafix.packages.distribution import Distribution, distributions_in
from ninjafix.system.files import open_regular
from ninjafix.system.scratch import runnable_temp
from ninjafix.system.text import encode

MAX_UNPACKED_BYTES = 32 << 30
MAX_ENTRIES = 500_000

_INTO_SITE = re.compile(r"^[^/]+\.data/(platlib|purelib)/")


@contextlib.contextmanager
def unpacked(wheel: Path) -> Iterator[Distribution]:
    """Unpack a wheel into a temporary folder, as an installer would lay it out."""
    with tempfile.TemporaryDirectory(prefix="ninjafix-", dir=runnable_temp()) as folder:
        with opened(wheel) as archive:
            for entry in archive.infolist():
                entry.filename = _INTO_SITE.sub("", entry.filename) or "./"
                archive.extract(entry, folder)
        found = [each for each in distributions_in(folder) if each.info.suffix == ".dist-info"]
        if len(found) != 1:
            raise PackageError(f"{wheel} is not a valid wheel: it needs one .dist-info folder")
        record = found[0].info / "RECORD"
        if record.is_file():
            rows = (_INTO_SITE.sub("", row) for row in found[0].read("RECORD").splitlines(True))
            record.write_bytes(encode("".join(rows)))
        yield found[0]


def true_name(wheel: Path, listed_as: str) -> str:
    """Return the name that installers accept. Publishers add labels that its metadata lacks."""
    with opened(wheel, listed_as) as archive:
        infos = {name.partition("/")[0] for name in archive.namelist() if ".dist-info/" in name}
    stems = [name[: -len(".dist-info")] for name in infos if name.endswith(".dist-info")]
    if len(stems) != 1 or not re.fullmatch(r"[\w.]+-[\w.+!]+", stems[0]):
        raise PackageError(f"{listed_as} is not a valid wheel: it needs one .dist-info folder")
    return "-".join([stems[0], *listed_as.split("-")[-3:]])


@contextlib.contextmanager
def opened(wheel: Path, name: object = "") -> Iterator[zipfile.ZipFile]:
    try:
        with open_regular(wheel) as file, zipfile.ZipFile(file) as archive:
            _check_entries(wheel, archive.infolist())
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        message = f"{name or wheel} is not a valid wheel: {error}"
        raise PackageError(message, "Download it again.") from None


def _check_entries(wheel: Path, entries: list[zipfile.ZipInfo]) -> None:
    if len(entries) > MAX_ENTRIES or sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        limits = f"{MAX_UNPACKED_BYTES >> 30} GiB or {MAX_ENTRIES:,} files"
        raise PackageError(f"{wheel} unpacks to more than {limits}")
    for name in (entry.filename for entry in entries):
        if re.search(r"^([/\\]|[A-Za-z]:)|(^|[/\\])\.\.([/\\]|$)", name):
            raise PackageError(
                f"{wheel} has a path outside its own folder: {name}", "Do not install it."
            )


def why_tags_unfit(file_name: str, python: Python) -> str:
    """Return why an installer for this Python would reject the wheel's name, or ""."""
    from packaging import tags

    parts = file_name[: -len(".whl")].split("-")
    if len(parts) not in (5, 6) or not re.fullmatch(
        r"(\w+(\.\w+)*-){3}", "-".join(parts[-3:]) + "-"
    ):
        return "its file name is not name-version-python-abi-platform.whl"
    version = parse_version(python.version)[:2]
    offered = tags.parse_tag("-".join(parts[-3:]))
    own = f"cp{version[0]}{version[1]}"
    abi = re.search(r"\.cp(?:ython-)?(\d+[a-z]*)", python.suffixes[0])
    supported = [
        *tags.cpython_tags(version, [f"cp{abi[1]}" if abi else own]),
        *tags.compatible_tags(version, own),
    ]
    pythons = {(tag.interpreter, tag.abi) for tag in supported}
    if not any((tag.interpreter, tag.abi) in pythons for tag in offered):
        return f"it is for {parts[-3]}-{parts[-2]}, and this is Python {python.version} ({own})"
    if offered.isdisjoint(supported):
        return f"it is for {parts[-1]}, and this machine is {supported[0].platform}"
    return ""
