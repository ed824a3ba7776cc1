"""Removes dead locks before a program starts. torch would wait on one forever."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ninjafix.builds import find
from ninjafix.builds.lock import STALE, UNKNOWN, Lock
from ninjafix.machine.machine import Machine
from ninjafix.system.files import read_or_empty

_NEARBY_ENTRIES = 5_000  # limit the search, as the current folder may contain data sets


def clear_stale_locks(machine: Machine) -> list[str]:
    """Return a message for each."""
    torch = machine.torch
    messages = []
    if not (torch and torch.lock_is_a_file):
        return []
    caches = find.torch_caches()
    roots = find.environment_roots(machine.python)
    locks = [path for root in roots for path in find.find_files(root, "lock")]
    # A program may use its own build directory, which is usually near the current one.
    locks += find.find_files(Path(), "lock", _NEARBY_ENTRIES)
    for path in dict.fromkeys(path.absolute() for path in locks):
        in_cache = any(cache in path.parents for cache in caches)
        lock = Lock(path, is_a_file=True)
        is_torchs = not read_or_empty(path, 1) and (
            in_cache or path.with_name(find.MANIFEST_NAME).exists()
        )
        with contextlib.suppress(OSError):
            status = lock.clear_if_stale() if is_torchs or lock.is_ours else None
            if status and status.verdict == STALE:
                messages.append(f"removed the stale lock {path} ({status.reason})")
            elif status and status.verdict == UNKNOWN:
                messages.append(
                    f"if this hangs, remove {path}; it was kept because {status.reason}"
                )
    return messages
