"""Build locks that are compatible with torch's: a file's existence (up to 2.13), or flock."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from ninjafix.model.advice import render
from ninjafix.model.errors import LockError
from ninjafix.model.remedies import break_lock
from ninjafix.system import lock_owners
from ninjafix.system.files import (
    TEMPORARY_SUFFIX,
    make_dirs,
    match_folder_owner,
    read_or_empty,
    try_to_remove,
)
from ninjafix.system.platform import WINDOWS

MARKER = b"ninjafix lock"
FREE = "free"
HELD = "held"
STALE = "stale"
UNKNOWN = "unknown"


class LockStatus(NamedTuple):
    verdict: str
    reason: str = ""


class Lock(NamedTuple):
    path: Path
    is_a_file: bool  # whether the file's existence alone blocks the generator

    @property
    def is_ours(self) -> bool:
        return read_or_empty(self.path, len(MARKER)) == MARKER

    def status(self) -> LockStatus:
        try:
            with self._open() as descriptor:
                if not lock_owners.try_lock(descriptor):
                    return LockStatus(HELD)
                content = os.read(descriptor, 256)
            return self._unlocked_status(content)
        except FileNotFoundError:
            return LockStatus(FREE)
        except OSError as error:
            return LockStatus(UNKNOWN, f"it cannot be opened ({error.strerror})")

    def _unlocked_status(self, content: bytes) -> LockStatus:
        """Return the status of a lock file that nobody has flocked."""
        ours = content.startswith(MARKER)
        if not (ours or self.is_a_file):
            return LockStatus(FREE)
        if lock_owners.ninja_runs_in(self.path.parent):
            return LockStatus(HELD)  # ninja takes a moment to stop after its parent is killed
        shared = lock_owners.shared_file_system(self.path)
        if ours and (not shared or socket.gethostname().encode() in content.split()):
            return LockStatus(STALE, "a killed ninjafix process left it")
        is_open = lock_owners.is_held_open(self.path)
        if is_open:
            return LockStatus(HELD)
        if shared:
            return LockStatus(
                UNKNOWN, f"it is on {shared}, where its holder may be on another host"
            )
        if is_open is None:
            return LockStatus(UNKNOWN, "the process that made it cannot be seen from here")
        return LockStatus(STALE, "no process has it open")

    @contextlib.contextmanager
    def _open(self) -> Iterator[int]:
        # NFS grants an exclusive flock only on a file that is open for writing.
        access = os.O_RDWR if os.access(self.path, os.W_OK) else os.O_RDONLY
        careful = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
        descriptor = os.open(self.path, access | careful)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def clear_if_stale(self, force: bool = False) -> LockStatus:
        """Remove the lock if it is stale, or with `force` if unknown. Return its status before."""
        before = _identity(self.path)
        status = self.status()
        if status.verdict != STALE and not (force and status.verdict == UNKNOWN):
            return status
        if not self.is_ours:
            time.sleep(0.25)  # torch closes its lock a moment before it removes it
        # Another process may be clearing it too, so hold flock and check that it is the same file.
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as stack:
            # Windows itself refuses to delete a file that is open.
            free = (
                WINDOWS
                or status.verdict == UNKNOWN
                or lock_owners.try_lock(stack.enter_context(self._open()))
            )
            if free and _identity(self.path) == before:
                os.unlink(self.path)
        return LockStatus(STALE, status.reason)

    @contextlib.contextmanager
    def held(self, force: bool, notify: Callable[[str], None]) -> Iterator[None]:
        notified = False
        while True:
            status = self.clear_if_stale(force)
            if status.verdict == UNKNOWN:
                message = f"{self.path} may belong to a running build: {status.reason}"
                raise LockError(message, str(render(break_lock(str(self.path.parent)))))
            if status.verdict == STALE:
                notify(f"Removed the stale lock {self.path}: {status.reason}.")
            with contextlib.ExitStack() as stack:
                if status.verdict != HELD and (self._create(stack) or self._share(stack)):
                    for draft in self.drafts:
                        try_to_remove(draft)
                    yield
                    return
            if not notified:
                notify(f"Waiting for another process to release {self.path}")
            notified = True
            time.sleep(0.1)

    @property
    def drafts(self) -> list[Path]:
        """The files of processes that are creating the lock, or were killed while they did."""
        return list(self.path.parent.glob(f".lock.*{TEMPORARY_SUFFIX}"))

    def _create(self, stack: contextlib.ExitStack) -> bool:
        """Create the lock file atomically, with our marker and flock. Return False if it exists."""
        if os.path.lexists(self.path):
            return False
        make_dirs(self.path.parent)
        draft = self.path.with_name(f".lock.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")
        try:
            if WINDOWS:  # where the file must be closed before it can be deleted
                opened = contextlib.ExitStack()
                stack.enter_context(_marked(self.path, opened))
                stack.enter_context(opened)
                return True
            with _marked(draft, stack):
                try:
                    os.link(draft, self.path)
                except (FileExistsError, FileNotFoundError):
                    return False  # another process has the lock, and may have removed our draft
                except OSError:  # a file system without hard links
                    _marked(self.path, stack).pop_all()
                stack.callback(try_to_remove, self.path)
        except FileExistsError:
            return False
        except OSError as error:
            error.filename = str(self.path.parent)
            raise
        return True

    def _share(self, stack: contextlib.ExitStack) -> bool:
        """Take flock on a lock file that the generator left."""
        if self.is_a_file or self.is_ours:
            return False
        try:
            descriptor = stack.enter_context(self._open())
            return lock_owners.try_lock(descriptor) and os.path.samestat(
                os.fstat(descriptor), self.path.stat()
            )
        except FileNotFoundError:
            return False


def _marked(path: Path, stack: contextlib.ExitStack) -> contextlib.ExitStack:
    """Create a flocked marker file, open until `stack` closes. Return a stack that deletes it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
    with contextlib.ExitStack() as removal:
        removal.callback(try_to_remove, path)
        stack.callback(os.close, descriptor)
        lock_owners.try_lock(descriptor)
        match_folder_owner(path)
        os.write(descriptor, MARKER + f" {socket.gethostname()} {os.getpid()}\n".encode())
        return removal.pop_all()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns
