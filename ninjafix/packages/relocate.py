"""Making what was built in a copy of a source name the source itself, since the copy is deleted."""

from __future__ import annotations

import os
from pathlib import Path

from ninjafix.machine.binaries import sections
from ninjafix.packages.distribution import BINARY, Distribution
from ninjafix.system.files import read_or_empty

_TEXT_LIMIT = 1 << 20


def drop_prefix(package: Distribution, prefix: Path) -> None:
    """In the copy, each path is `prefix` followed by the original's absolute path."""
    old = os.fsencode(prefix)
    for path in map(Path, package.files):
        if BINARY.search(path.name):
            _blank_in_binary(path, old)
        elif path.is_file() and path.stat().st_size < _TEXT_LIMIT:
            data = read_or_empty(path)
            if old in data and b"\0" not in data:
                path.write_bytes(data.replace(old, b""))


def _blank_in_binary(path: Path, old: bytes) -> None:
    """Rpaths and strings must keep their length, so the prefix becomes a run of slashes."""
    spans = [span for name, span in sections(path).items() if name in (".dynstr", ".rodata")]
    path.chmod(path.stat().st_mode | 0o200)
    with open(path, "r+b") as file:
        for span in spans:
            file.seek(span.start)
            data = file.read(len(span))
            if old in data:
                file.seek(span.start)
                file.write(data.replace(old, b"/" * len(old)))
