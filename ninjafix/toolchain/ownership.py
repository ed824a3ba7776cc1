"""Adding and removing toolchains, in a folder where the user may keep things too.

A toolchain is made in a work folder, and renamed into place when it is whole. Its marker lists
all that it then holds. Only what still matches that list is ever deleted.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
from pathlib import Path, PurePosixPath
from typing import Any, Callable, Iterator, Sequence

from ninjafix.builds.lock import Lock
from ninjafix.machine.private import MARKER, store
from ninjafix.model.advice import shell_line
from ninjafix.model.errors import DownloadError, StoreError
from ninjafix.system.digest import digest, digest_file
from ninjafix.system.files import make_dirs, read_json_object, write_file
from ninjafix.system.platform import WINDOWS
from ninjafix.toolchain.layout import entries, usual_files, usual_links

_WORK = ".ninjafix-work"
_REMOVING = "ninjafix-removing.json"  # the marker's name while the files are being deleted
_FOLDER = "folder"  # in place of a hash


@contextlib.contextmanager
def changing_store(notify: Callable[[str], None]) -> Iterator[Path]:
    """Lock the store, clean up after a killed process, and yield an empty work folder."""
    make_dirs(store())
    with Lock(store() / "lock", is_a_file=False).held(False, notify):
        for record in store().glob(f"*/{_REMOVING}"):
            with contextlib.suppress(StoreError, OSError):
                _delete_listed(record.parent)
        work = store() / _WORK
        if os.path.lexists(work):
            shutil.rmtree(work)
        try:
            make_dirs(work)
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)


def require_free(prefix: Path) -> None:
    """Raise DownloadError if something has this name. An empty folder may be filled."""
    if not os.path.lexists(prefix):
        return
    if prefix.is_dir() and not prefix.is_symlink() and not os.listdir(prefix):
        return
    move = shell_line(["move" if WINDOWS else "mv", str(prefix), _unused_name(prefix)])
    raise DownloadError(
        f"{prefix} is in the way: it is not a complete download, and may hold your files",
        f"Move it aside, then run this again:\n{move}",
    )


def _unused_name(prefix: Path) -> str:
    name = f"{prefix}.old"
    while os.path.lexists(name):
        name += ".old"
    return name


def add(folder: Path, prefix: Path, packages: Sequence[str]) -> None:
    """Make a finished folder the toolchain at `prefix`, in one step."""
    write_file(folder / MARKER, _marker(prefix, packages, _fingerprints(folder)))
    require_free(prefix)
    if prefix.exists():
        prefix.rmdir()  # Windows does not rename over an empty folder
    folder.rename(prefix)


def require_ours(prefix: Path) -> None:
    """Raise StoreError unless ninjafix put this toolchain here."""
    _read_marker(prefix / MARKER)


def remove(prefix: Path, notify: Callable[[str], None]) -> list[Path]:
    """Return what stays, because the user has added or changed it."""
    with changing_store(notify) as work:
        marker = _read_marker(prefix / MARKER)
        if marker["format"] == 1:
            # Its list comes from files that are about to go, and must outlast a kill.
            write_file(work / MARKER, _marker(prefix, (), _unchanged_in_format_1(prefix)))
            os.replace(work / MARKER, prefix / MARKER)
        os.replace(prefix / MARKER, prefix / _REMOVING)
        _delete_listed(prefix)
    return [path for path in entries(prefix) if not _is_full_folder(path)]


def _delete_listed(prefix: Path) -> None:
    listed = _read_marker(prefix / _REMOVING).get("files", {})
    # The names come from the folder and not from the list, so that none leads out through a link.
    for path in entries(prefix):
        recorded = listed.get(path.relative_to(prefix).as_posix())
        if not recorded or recorded != _fingerprint(path) or _is_full_folder(path):
            continue
        if recorded == _FOLDER:
            path.rmdir()
        else:
            path.unlink()
    (prefix / _REMOVING).unlink()
    if not _is_full_folder(prefix):
        prefix.rmdir()


def _is_full_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and bool(os.listdir(path))


def _marker(prefix: Path, packages: Sequence[str], files: dict[str, str]) -> bytes:
    marker = {"format": 2, "name": prefix.name, "packages": packages, "files": files}
    return json.dumps(marker).encode()


def _read_marker(file: Path) -> dict[str, Any]:
    prefix = file.parent
    tip = "If you do not need it, delete it yourself."
    if prefix.is_symlink():
        raise StoreError(f"{prefix} is a link that ninjafix did not make", tip)
    marker = read_json_object(file)
    if marker.get("format") == 1:
        return marker
    if marker.get("format") != 2 or not isinstance(marker.get("files"), dict):
        raise StoreError(f"{file} is damaged, or from a newer ninjafix", tip)
    if marker.get("name") != prefix.name:
        raise StoreError(f"{prefix} is a copy that ninjafix did not make", tip)
    return marker


def _fingerprints(folder: Path) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): _fingerprint(path) for path in entries(folder)}


def _fingerprint(path: Path) -> str:
    """A file's is its hash, since times do not survive in an image or a copied home folder."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return f"link to {os.readlink(path)}"
    if stat.S_ISDIR(mode):
        return _FOLDER
    if not stat.S_ISREG(mode):
        return ""
    return digest_file(path) or ""


def _unchanged_in_format_1(prefix: Path) -> dict[str, str]:
    """Format 1 has no list. Make one from conda's records, and from what we add to each."""
    found = _fingerprints(prefix)
    ours = {"CACHEDIR.TAG", "conda-meta/history", "conda-meta/created_at"}
    recorded = set()
    for record in prefix.glob("conda-meta/*.json"):
        for entry in read_json_object(record).get("paths_data", {}).get("paths", []):
            recorded.add(entry["_path"])
            if _matches_record(prefix, entry, found.get(entry["_path"], "")):
                ours.add(entry["_path"])
        ours.add(f"conda-meta/{record.name}")
    for name, target in usual_links(prefix).items():
        if found.get(name) == f"link to {target}":
            ours.add(name)
    for name, content in usual_files(prefix, prefix):
        if found.get(name) == digest(content):
            ours.add(name)
    parents = {str(parent) for name in ours | recorded for parent in PurePosixPath(name).parents}
    ours |= {name for name in parents if found.get(name) == _FOLDER}
    return {name: found[name] for name in ours if name in found}


def _matches_record(prefix: Path, entry: dict[str, str], fingerprint: str) -> bool:
    path = prefix / entry["_path"]
    if entry.get("path_type") == "softlink":  # its target is not recorded, but is relative
        return path.is_symlink() and not os.path.isabs(os.readlink(path))
    if path.suffix == ".pyc":  # Python writes these again as it likes
        return True
    return fingerprint in (entry.get("sha256_in_prefix"), entry.get("sha256"))
