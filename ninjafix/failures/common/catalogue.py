"""Finds the file of each failure."""

from __future__ import annotations

import importlib
import pkgutil
from functools import lru_cache

from ninjafix import failures
from ninjafix.failures.common.failure import Failure

_FUNCTIONS = (
    "in_build",
    "in_package",
    "in_machine",
    "more_messages",
    "in_log",
    "describe",
    "remedy",
)


@lru_cache(maxsize=None)
def catalogue() -> dict[str, Failure]:
    """Return every failure by its code, root causes first."""
    found = []
    for file in pkgutil.iter_modules(failures.__path__):
        if not file.ispkg:
            module = importlib.import_module(f"{failures.__name__}.{file.name}")
            functions = {name: getattr(module, name, None) for name in _FUNCTIONS}
            found.append(module.FAILURE._replace(**functions))
    return {failure.code: failure for failure in sorted(found, key=lambda each: each.rank)}
