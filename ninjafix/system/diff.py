"""A unified diff of any bytes, as `git apply` and `patch` read it."""

from __future__ import annotations

import difflib
import io
import os


def unified_diff(old_name: str, new_name: str, old: bytes, new: bytes) -> bytes:
    lines = difflib.diff_bytes(
        difflib.unified_diff,
        io.BytesIO(old).readlines(),  # only \n ends a line
        io.BytesIO(new).readlines(),
        os.fsencode(f"{old_name}\t"),  # so that a name may have spaces
        os.fsencode(f"{new_name}\t"),
    )
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)
