"""SHA-256, as text."""

from __future__ import annotations

import hashlib
from pathlib import Path

from ninjafix.system.files import open_regular


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_file(path: Path, algorithm: str = "sha256") -> str | None:
    hasher = hashlib.new(algorithm)
    try:
        with open_regular(path) as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                hasher.update(block)
    except FileNotFoundError:
        return None
    return hasher.hexdigest()
