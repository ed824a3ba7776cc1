"""The toolchains and libraries that ninjafix has downloaded, each in a folder of its own."""

from __future__ import annotations

from pathlib import Path

from ninjafix.system.files import user_dir

MARKER = "ninjafix.json"  # a folder without it is not a download of ours


def store() -> Path:
    return user_dir("data") / "toolchains"


def private_prefixes(pattern: str = "*") -> list[Path]:
    """Return those whose names match, such as `cuda-12.4` for `cuda-*`."""
    return sorted((marker.parent for marker in store().glob(f"{pattern}/{MARKER}")), reverse=True)
