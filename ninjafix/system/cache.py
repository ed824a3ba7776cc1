"""Caches: in memory for one command, and on disk for slow questions about files."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Sequence, TypeVar, cast

from ninjafix.system.files import read_or_empty, try_to_write, user_dir
from ninjafix.system.text import encode, parse_toml
from ninjafix.version import __version__

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_caches: list[Any] = []


def memoize(function: F) -> F:
    """Cache a function's results until `clear_caches` is called."""
    cached = lru_cache(maxsize=None)(function)
    _caches.append(cached)
    return cast(F, cached)


def clear_caches() -> None:
    """Forget all memoized results. Files can change between two calls of the API."""
    for cache in _caches:
        cache.cache_clear()


@lru_cache(maxsize=None)
def data_beside(module_file: str) -> dict[str, Any]:
    """Return the TOML file that has the name of one of our modules."""
    return parse_toml(Path(module_file).with_suffix(".toml").read_text("utf-8"))


def cached_on_disk(
    label: str,
    files: Sequence[str | Path],
    compute: Callable[[], T],
    keep: Callable[[T], bool] = lambda answer: True,
) -> T:
    """Return `compute()`, cached until one of `files` changes. The result must be JSON data.

    A result is not stored if `keep` returns False for it.
    """
    key = [__version__, label, *map(_identity, files)]
    name = hashlib.sha256(encode("\0".join([label, *map(str, files)]))).hexdigest()[:32]
    path = user_dir("cache") / "probes" / name
    with contextlib.suppress(ValueError, LookupError, TypeError):
        cached: Any = json.loads(read_or_empty(path))
        if cached["key"] == key:
            return cached["answer"]  # type: ignore[no-any-return]
    answer = compute()
    if keep(answer):  # with a read-only home, just do not cache
        try_to_write(path, json.dumps({"key": key, "answer": answer}).encode(), durable=False)
    return answer


def _identity(file: str | Path) -> list[int] | None:
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]
