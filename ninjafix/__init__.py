"""Rescue broken PyTorch C++/CUDA extension builds."""

from typing import TYPE_CHECKING

from ninjafix.version import __version__ as __version__

__all__ = ["Finding", "NinjafixError", "Report", "check", "fix", "patch", "revert", "run", "scan"]

# Import the API on first use, so that wrappers and `--help` start quickly.
if TYPE_CHECKING:
    from ninjafix.api import Finding, NinjafixError, Report, check, fix, patch, revert, run, scan


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'ninjafix' has no attribute {name!r}")
    from ninjafix import api

    return getattr(api, name)
