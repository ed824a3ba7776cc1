"""Where wheels of a package are published: by its makers, and by others whom the user names."""

from __future__ import annotations

import platform
import re
from typing import Any, Sequence

from ninjafix.machine.python import Python
from ninjafix.machine.torch import Torch
from ninjafix.model.versions import format_version, parse_version
from ninjafix.packages.distribution import canonical_name
from ninjafix.system.cache import data_beside


def known_publishers() -> dict[str, Any]:
    return data_beside(__file__)


def may_build(place: str, name: str) -> bool:
    entry = known_publishers().get(place)
    return not entry or canonical_name(name) in entry["builds"]


def hint(name: str, named: Sequence[str]) -> str:
    """Return a line on the publishers that build this package and were not named, or ""."""
    others = [
        key
        for key, entry in known_publishers().items()
        if canonical_name(name) in entry["builds"]
        and platform.system() in entry["systems"]
        and key not in named
    ]
    if not others:
        return ""
    choices = " or ".join(f"--wheels-from {key}" for key in others)
    return f"Others than its makers publish wheels of {name}. If you trust them, add {choices}."


def address(place: str, name: str, version: str, torch: Torch, python: Python) -> str:
    """Fill in a URL. With no `version`, one release on GitHub becomes the list of all."""
    url: str = known_publishers().get(place, {}).get("url", place)
    if not version:
        url = re.sub(r"/releases/tag/.*\{version\}.*", "/releases", url)
    build = torch.release.partition("+")[2]
    values = {
        "name": canonical_name(name),
        "version": version,
        "cu": f"cu{_digits(torch.cuda)}" if torch.cuda else build or "cpu",
        "X.Y": format_version(torch.version[:2]),
        "X.Y.Z": format_version(torch.version),
        "XY": _digits(torch.version[:2]),
        "XYZ": _digits(torch.version),
        "py": _digits(parse_version(python.version)[:2]),
    }
    return re.sub(r"\{([\w.]+)\}", lambda word: values.get(word[1], word[0]), url)


def _digits(version: Sequence[int]) -> str:
    return "".join(map(str, version))
