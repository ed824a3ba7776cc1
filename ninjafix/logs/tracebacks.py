"""Reads the traceback before an error, to learn which package it is about."""

from __future__ import annotations

import re
from typing import NamedTuple

from ninjafix.logs.window import squeeze

# A line that a paste has left whole, and whose spaces are therefore the path's own.
_WITH_SPACES = re.compile(r"(?m)^ *File '(.{1,300})', line \d+, in \S+$")
# All of these see text with no spaces, as signatures do.
_FRAME = re.compile(
    r"File'(?P<file>(?:[^']|(?<!File)'(?=\w)){1,300})',line(?P<line>\d+)"
    # IPython, Colab and pytest
    r"|(?P<bare>(?:[A-Z]:\\|~?/)[^':,()\[\]]{1,250}?\.py)(?::(?P<row>\d+)[,:]|\]\([^)]{0,80}\))?in"
)
_BINARY = re.compile(
    r"(?:Error:|requiredby|dlopen\(|library:|findmodule'|(?=/[^':,()]{1,300}:undefinedsymbol))"
    r"((?:[A-Z]:\\)?[^':,()]{1,300}?\.(?:so(?:\.\d+)*|pyd))(?![a-z/_])"
)
_INSTALLED = re.compile(r"(.*(?:site|dist)-packages)/(?:[^/]*\.egg/)?([A-Za-z_]\w*)(?=[/.])")
_STANDARD = re.compile(
    r"^<|/lib(?:64)?/(?:python[\d.]+/)?(?:importlib|ctypes|runpy|imp\.py)|/_ninjafix_names/", re.I
)
# They call into the package at fault, or it calls them.
_BYSTANDERS = ("torch", "pkg_resources", "setuptools", "pip", "IPython", "_pytest", "wrapt")


class Frame(NamedTuple):
    path: str  # with forward slashes
    line: str = ""
    code: str = ""  # what follows in the log: the function and its source line

    @property
    def site(self) -> str:
        found = _INSTALLED.match(self.path)
        return found[1] if found else ""

    @property
    def package(self) -> str:
        """Its top-level module, if it is installed."""
        found = _INSTALLED.match(self.path)
        return found[2] if found else ""

    @property
    def is_bystander(self) -> bool:
        is_lookup = self.code.startswith(",in__getattr__")  # it only says that a name is absent
        return is_lookup or self.package in _BYSTANDERS or bool(_STANDARD.search(self.path))


def frames_in(text: str) -> list[Frame]:
    """Return the frames of the last traceback in the text, the innermost last."""
    dense = squeeze(text).rpartition("Traceback(mostrecentcalllast)")[2]
    found = list(_FRAME.finditer(dense))
    ends = [*(match.start() for match in found[1:]), len(dense)]
    whole = _WITH_SPACES.findall(text)
    # Only the folders above a package are the user's, and may have spaces.
    spelled = {squeeze(path): path for path in whole if "-packages" not in squeeze(path)}
    frames = []
    for match, end in zip(found, ends):
        path = spelled.get(match["file"], match["file"]) or match["bare"]
        line = match["line"] or match["row"] or ""
        frames.append(Frame(slashed(path), line, dense[match.end() : end]))
    return frames


def binary_in(before: str, after: str) -> Frame | None:
    """Return the library that a loader's error is about. `after` starts inside the message."""
    head = squeeze(before)[-400:]
    found = list(_BINARY.finditer(head + squeeze(after)))
    needing = [m for m in found if m[0].startswith("requiredby") and m.start() >= len(head)]
    named = [m for m in found if m.start() < len(head) + 30 and m.end() >= len(head) - 30]
    return next((Frame(slashed(m[1])) for m in needing + named if re.search(r"[/\\]", m[1])), None)


def checkout_of(package: str, paths: list[str]) -> str:
    """Return the folder that holds this package, if a path shows it outside site-packages."""
    local = (path for path in paths if not Frame(path).site)
    split = (f"/{path}".rpartition(f"/{package}/") for path in local)
    return next((root[1:] or "." for root, found, _ in split if found), "")


def slashed(path: str) -> str:
    return re.sub(r"\\+", "/", path)
