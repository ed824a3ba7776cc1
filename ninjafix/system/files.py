"""Atomic file writes, file ownership, and ninjafix's own user directories."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
import stat
from pathlib import Path
from typing import IO, Any, Iterator, Union

from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import decode

StrPath = Union[str, "os.PathLike[str]"]

_USER_DIRS = {
    "config": ("XDG_CONFIG_HOME", "APPDATA", ".config"),
    "cache": ("XDG_CACHE_HOME", "LOCALAPPDATA", ".cache"),
    "data": ("XDG_DATA_HOME", "LOCALAPPDATA", ".local/share"),
    "state": ("XDG_STATE_HOME", "LOCALAPPDATA", ".local/state"),
}
TEMPORARY_SUFFIX = ".ninjafix-tmp"


def user_dir(kind: str) -> Path:
    xdg, windows, default = _USER_DIRS[kind]
    base = os.environ.get(xdg) or (WINDOWS and os.environ.get(windows))
    if not base or not os.path.isabs(base):
        base = os.path.join(os.path.expanduser("~"), default)
    return Path(base, "ninjafix")


def is_within(path: StrPath, directory: StrPath) -> bool:
    """Whether `path` is under `directory` after symbolic links are resolved."""
    inside = os.path.join(os.path.realpath(directory), "")
    return os.path.join(os.path.realpath(path), "").startswith(inside)


def is_in_use(path: StrPath) -> bool:
    """Whether a running program has loaded this library, so that Windows will not replace it."""
    try:
        if WINDOWS and os.path.isfile(path) and os.access(path, os.W_OK):
            open(path, "r+b").close()
    except PermissionError:
        return True
    return False


def is_owned_by_user(path: str | Path) -> bool:
    return not hasattr(os, "geteuid") or os.stat(path).st_uid == os.geteuid()


def open_regular(path: str | Path) -> IO[bytes]:
    """Open a regular file only: a FIFO would hang, and a device may never end."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "not a regular file", str(path))
    return open(path, "rb")


def read_or_empty(path: str | Path, limit: int = -1) -> bytes:
    try:
        with open_regular(path) as file:
            return file.read(limit)
    except (OSError, ValueError):
        return b""


def read_text(path: str | Path, limit: int = 1 << 20) -> str:
    return decode(read_or_empty(path, limit))


def read_json_object(path: Path) -> dict[str, Any]:
    """Return {} if the file is missing, damaged or holds another kind of value."""
    try:
        document = json.loads(read_or_empty(path))
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def stamp(path: str | Path) -> list[int] | None:
    """Return a file's size and modification time, or None if it does not exist."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]


@contextlib.contextmanager
def atomic_write(
    path: Path, *, mode: int | None = None, mtime: int | None = None, durable: bool = True
) -> Iterator[IO[bytes]]:
    """Write a file so that readers see the old or the new content. Keeps mode and owner."""
    temporary = path.with_name(f".{path.name[:64]}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "xb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        _take_attributes(temporary, path, mode)
        if mtime is not None:
            os.utime(temporary, ns=(mtime, mtime))
        os.replace(temporary, path)
    except BaseException as error:
        try_to_remove(temporary)
        if isinstance(error, OSError) and error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    if durable:
        sync_directory(path.parent)


def copy_file(
    source: Path,
    target: Path,
    mode: int | None = None,
    mtime: int | None = None,
    durable: bool = True,
) -> None:
    writing = atomic_write(target, mode=mode, mtime=mtime, durable=durable)
    with open_regular(source) as old, writing as new:
        shutil.copyfileobj(old, new)


def write_file(path: Path, data: bytes, *, durable: bool = True, keep_time: bool = False) -> None:
    before = stamp(path) if keep_time else None
    with atomic_write(path, mtime=before[1] if before else None, durable=durable) as file:
        file.write(data)


def try_to_write(path: Path, data: bytes, *, durable: bool = True) -> bool:
    """Write a file that we can do without, and its folders. Return whether that worked."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, data, durable=durable)
        return True
    return False


def try_to_remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def sync_directory(directory: Path) -> None:
    # Windows and some network file systems cannot do this.
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def match_folder_owner(path: Path) -> None:
    """Give a file that we created the owner, group and shared permissions of its folder."""
    if WINDOWS:
        return
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            folder = os.stat(path.parent)
            status = os.fstat(descriptor)
            is_dir = stat.S_ISDIR(status.st_mode)
            # Skip hard links, which could be any of our files, and public folders like /tmp.
            is_ours = status.st_uid == os.geteuid() and (is_dir or status.st_nlink == 1)
            if is_ours and folder.st_mode & 0o1002 != 0o1002:
                has_group = give(descriptor, folder.st_uid, folder.st_gid)
                bits = (0o7 if status.st_mode & stat.S_IXUSR else 0o6) * (0o11 if has_group else 1)
                if is_dir:
                    bits |= stat.S_ISGID
                shared = folder.st_mode & bits
                os.chmod(descriptor, stat.S_IMODE(status.st_mode) | shared)
        finally:
            os.close(descriptor)


def link_or_copy(source: Path, path: Path) -> None:
    """Make a symbolic link, or a copy where that needs a privilege, as on Windows."""
    try:
        os.symlink(source, path)
    except OSError:
        (shutil.copytree if source.is_dir() else shutil.copy2)(source, path)


def make_dirs(directory: Path) -> None:
    if not directory.is_dir():
        make_dirs(directory.parent)
        directory.mkdir(exist_ok=True)
        match_folder_owner(directory)


def give(file: Path | int, user: int, group: int) -> bool:
    """Set the owner and group, or only the group if we may not set the owner."""
    if not hasattr(os, "chown"):
        return False
    for owner in (user, -1):
        with contextlib.suppress(OSError):
            os.chown(file, owner, group)
            return True
    return False


def _take_attributes(new: Path, old: Path, mode: int | None) -> None:
    status = os.lstat(old) if os.path.lexists(old) else None
    if status and not stat.S_ISREG(status.st_mode):
        status = None
    if status:
        mode = stat.S_IMODE(status.st_mode) if mode is None else mode
        give(new, status.st_uid, status.st_gid)
    else:
        match_folder_owner(new)
    if mode is not None:
        os.chmod(new, mode)
    if status and os.stat(new).st_uid != status.st_uid:
        match_folder_owner(new)  # the old owner must still be able to write it
