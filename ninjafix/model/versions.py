"""Version numbers as tuples."""

from __future__ import annotations

import re
from typing import Sequence


def parse_version(text: str) -> tuple[int, ...]:
    """Return (2, 14, 1) for `2.14.1+cu130`."""
    start = re.split(r"[^0-9.]", text)[0]
    return tuple(int(part[:6]) for part in start.split(".")[:3] if part)


def torch_named_in(text: str) -> tuple[int, ...]:
    """Return the torch version in a label like `pt24cu121`, `torch2.5` or `torch250`, or ()."""
    found = re.search(r"(pt|pyt|torch)[._-]?([12])(?:[._](\d\d?)|(\d{1,3}))(?!\d)", text)
    if not found:
        return ()
    label, major, minor, digits = found.groups()
    if minor:
        return int(major), int(minor)
    # Without dots, 1.13 and PyG's pt210 have a long minor, and NATTEN's torch210 is 2.1.0.
    is_long = digits[0] == "1" and (label == "pt" or major == "1" or len(digits) == 3)
    return int(major), int(digits[:2] if is_long else digits[0])


def format_version(version: Sequence[int]) -> str:
    return ".".join(map(str, version))
