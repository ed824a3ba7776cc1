"""Finding out whether a process may still be using a lock file."""

from __future__ import annotations

import errno
import glob
import os
import signal
import sys
from pathlib import Path

from ninjafix.system.files import is_owned_by_user, read_text

_NETWORK_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "afs", "panfs", "wekafs", "9p"),
    *("fuse", "virtiofs", "gfs", "ocfs", "dvs"),
)


def shared_file_system(path: Path) -> str | None:
    """Return the type of the file system of `path`, if other hosts may use it too."""
    mounts = [line.split()[1:3] for line in read_text("/proc/self/mounts").splitlines()]
    real = os.path.join(os.path.realpath(path), "")
    above = [m for m in mounts if real.startswith(os.path.join(m[0].replace("\\040", " "), ""))]
    kind = max(reversed(above), key=lambda mount: len(mount[0]))[1] if above else ""
    return kind if kind.startswith(_NETWORK_FILE_SYSTEMS) else None


def try_lock(descriptor: int) -> bool:
    """Lock an open file as torch does, without waiting. True also if files cannot be locked."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return sys.platform != "win32" and error.errno not in (errno.EAGAIN, errno.EACCES)
    return True


def is_held_open(path: Path) -> bool | None:
    """Whether a process has the file open, as torch does while it builds. None if unknown."""
    if sys.platform == "win32":
        from ninjafix.system.windows import is_open

        return is_open(str(path))
    if sys.platform != "linux":
        return None
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        # The kernel grants a write lease only if no other process, in any container, has it open.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        return False
    except BlockingIOError:
        return True
    except OSError:
        pass
    finally:
        os.close(descriptor)
    if os.path.realpath(path) in map(_target, glob.glob("/proc/[0-9]*/fd/*")):
        return True
    return False if is_owned_by_user(path) else None


def ninja_runs_in(directory: Path) -> bool:
    """Whether a ninja is running in this directory. It can outlive a Python that was killed."""
    inside = os.path.join(os.path.realpath(directory), "")
    # A login node has thousands of processes, and a link is read much faster than a file.
    return any(
        f"{_target(f'{process}/cwd')}/".startswith(inside)
        and read_text(f"{process}/comm").strip() in ("ninja", "ninja-build")
        for process in glob.glob("/proc/[0-9]*")
    )


def _target(link: str) -> str:
    try:
        return os.readlink(link)
    except OSError:
        return ""
