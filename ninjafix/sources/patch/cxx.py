"""Changes C++ and CUDA sources so that they need no compatibility headers."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterable, Sequence

from ninjafix.model.standard_names import C_HEADERS, FLOAT_OVERLOADS
from ninjafix.sources.compat.catalogue import (
    CONTIGUOUS,
    CONTIGUOUS_1_4,
    INCLUDES,
    REPLACEMENT_HEADERS,
    SHIMS,
    Shim,
)
from ninjafix.sources.compat.header_files import as_one_header
from ninjafix.sources.compat.layouts import sites
from ninjafix.sources.functions import partners
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import blanked, directives_in

HEADER = "torch_compat.h"

_IS_HEADER = re.compile(r".*\.(h|hh|hpp|cuh|inl)")
# Of the C headers that TH brought, only these change what a call such as abs(x) means.
_WITH_OVERLOADS = ("math.h", "stdlib.h")


class Sources:
    """`shims` are pairs of a source and a compatibility header. Each byte is one character here."""

    def __init__(
        self, project: Path, root: Path, files: Iterable[Path], shims: Sequence[tuple[str, str]]
    ) -> None:
        """Only headers under `root` are changed."""
        self.root = root
        folders = (folder for f in files if _IS_HEADER.fullmatch(f.name) for folder in f.parents)
        self._dirs = tuple(dict.fromkeys(str(d) for d in folders if project in (d, *d.parents)))
        self._shims: dict[Path, list[str]] = {}
        for source, shim in shims:
            self._shims.setdefault((project / source).resolve(), []).append(shim)
        self._texts: dict[Path, str] = {}

    def patched(self, with_successors: bool) -> dict[Path, bytes]:
        """Without successors, every removed name comes from the new header."""
        self._texts = {}
        self._add_contiguous()  # first, since it goes by line numbers
        left = {source: self._patch(source, with_successors) for source in self._shims}
        needing = [source for source in left if left[source]]
        if needing:
            header = Path(os.path.commonpath([source.parent for source in needing]), HEADER)
            while header.exists():
                header = header.with_name(f"_{header.name}")
            for source in needing:
                path = Path(os.path.relpath(header, source.parent)).as_posix()
                self._include(source, [f'"{path}"'], first=True)
            self._texts[header] = as_one_header([key for each in left.values() for key in each])
        return {path: text.encode("latin-1") for path, text in self._texts.items()}

    def _text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path] = path.read_bytes().decode("latin-1")
        return self._texts[path]

    def _unit(self, source: Path) -> Unit:
        return Unit(str(source), self._dirs)

    def _own_files(self, source: Path) -> list[Path]:
        return [Path(file).resolve() for file in self._unit(source).own_files()]

    def _patch(self, source: Path, with_successors: bool) -> list[str]:
        """Return the shims that it still needs."""
        wanted = self._shims[source]
        files = [file for file in self._own_files(source) if self.root in file.parents]
        for file in files:
            for header in filter(wanted.__contains__, REPLACEMENT_HEADERS):
                self._replace_include(file, header)
        missing = [header for header in (*C_HEADERS.values(), *INCLUDES) if header in wanted]
        missing += [FLOAT_OVERLOADS[header] for header in missing if header in FLOAT_OVERLOADS]
        self._include(source, [f"<{header}>" for header in missing], first=True)
        shims = {key: shim for key, shim in SHIMS.items() if key in wanted}
        if not with_successors:
            return list(shims)
        # A THCState can go only after the calls that took it.
        for shim in sorted(shims.values(), key=lambda shim: not shim.successor.get("include")):
            for file in files:
                self._use_successor(file, shim)
        code = "\n".join(blanked(self._text(file)) for file in self._own_files(source))
        return [key for key, shim in shims.items() if _is_left(shim, code)]

    def _use_successor(self, file: Path, shim: Shim) -> None:
        for pattern, new in shim.successor.get("edits", ()):
            text = self._text(file)
            matches = list(re.finditer(pattern, blanked(text), re.M))
            for match in reversed(matches):
                start, end = match.span("old" if match.groupdict() else 0)
                text = text[:start] + new + text[end:]
            self._texts[file] = text
            if matches and "include" in shim.successor:
                self._include(file, [f"<{shim.successor['include']}>"], first=False)

    def _replace_include(self, file: Path, header: str) -> None:
        text = self._text(file)
        pattern = rf'^[ \t]*#\s*include\s*[<"]{re.escape(header)}[>"].*\n?'
        found = re.search(pattern, blanked(text), re.M)
        if not found:
            return
        kept = () if file.suffix in (".cu", ".cuh") else _WITH_OVERLOADS  # nvcc includes them
        new = REPLACEMENT_HEADERS[header]
        if header.startswith("TH"):
            new = [each for each in new if "/" in each or each in kept]
        # An include further down, or under an #if, does not serve the lines from here on.
        lines = _lines(text, _not_in(text[: found.start()], [f"<{each}>" for each in new]))
        self._texts[file] = text[: found.start()] + lines + text[found.end() :]

    def _include(self, file: Path, headers: list[str], first: bool) -> None:
        """Add them before its first include, or else after the includes at its top."""
        text = self._text(file)
        code = blanked(text)
        start = len(text) - len(text.lstrip("\xef\xbb\xbf"))  # after a byte order mark
        includes = [d for d in directives_in(code) if d.keyword == "include"]
        if includes and not includes[0].conditional:
            start = max(start, includes[0].start)
        if not first:
            block = re.compile(r"(\s*#\s*include.*\n)*").match(code, start)
            start = block.end() if block else start
        lines = _lines(text, _not_in(text[:start], headers))
        self._texts[file] = text[:start] + lines + text[start:]

    def _add_contiguous(self) -> None:
        found = {
            (Path(site.file).resolve(), site.name, site.lines[0])
            for source, shims in self._shims.items()
            if CONTIGUOUS in shims or CONTIGUOUS_1_4 in shims
            for site in sites(self._unit(source), CONTIGUOUS_1_4 in shims)
        }
        for file, name, line in found:
            text = self._text(file)
            code = blanked(text)
            calls = re.finditer(rf"\b{name}\s*\(", code)
            starts = [
                each.end() - 1 for each in calls if code.count("\n", 0, each.start()) == line - 1
            ]
            for end in sorted(map(partners(code).__getitem__, starts), reverse=True):
                text = f"{text[: end + 1]}.contiguous(){text[end + 1 :]}"
            self._texts[file] = text


def _is_left(shim: Shim, code: str) -> bool:
    if not shim.successor:
        return True
    names = [*shim.names, *shim.successor.get("replaces", ())]
    return any(re.search(rf"\b{re.escape(name)}\b", code) for name in names)


def _not_in(text: str, headers: list[str]) -> list[str]:
    present = [d.argument[1:-1] for d in directives_in(blanked(text)) if not d.conditional]
    return [header for header in dict.fromkeys(headers) if header[1:-1] not in present]


def _lines(text: str, headers: list[str]) -> str:
    end = "\r\n" if "\r\n" in text else "\n"
    return "".join(f"#include {header}{end}" for header in headers)
