"""The headers that a compiler would read for one source file, found without running it."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

from ninjafix.command.call import Call, Command, with_nvcc_variables
from ninjafix.command.flags import NVCC
from ninjafix.sources.preprocessor import Directive, directives_of
from ninjafix.system.cache import memoize
from ninjafix.system.process import folders_in

SYSTEM_INCLUDE_DIRS = ("/usr/local/include", "/usr/include")

_HEADER = re.compile(r'"([^"]+)"|<([^>]+)>')
# Files that mark an include directory as torch's, a toolkit's, Python's or the C library's.
_LIBRARY_MARKS = (
    *("cuda_runtime.h", "Python.h", "thrust/version.h", "ATen/ATen.h", "torch/all.h", "stdio.h"),
)


class Include(NamedTuple):
    header: str
    conditional: bool  # inside an #if, so the compiler may never see it
    file: str
    line: int
    found: str | None


class Unit(NamedTuple):
    """One source file, and the directories in which its command looks for headers."""

    source: str
    include_dirs: tuple[str, ...]

    def includes(self, follow: Callable[[str], bool]) -> Iterator[Include]:
        """Yield each #include of the source, and of the headers whose path `follow` accepts."""
        pending = [(self.source, False)]
        seen = {(self.source, False)}
        while pending:
            file, is_conditional = pending.pop(0)
            for directive in _include_directives(file):
                header, found = self.resolve(file, directive)
                conditional = is_conditional or directive.conditional
                if header:
                    yield Include(header, conditional, file, directive.line, found)
                if found and (found, conditional) not in seen and follow(found):
                    seen.add((found, conditional))
                    pending.append((found, conditional))

    def resolve(self, file: str, directive: Directive) -> tuple[str, str | None]:
        """Return the header that an #include names ("" for a macro), and its path if found."""
        match = _HEADER.match(directive.argument)
        if not match:
            return "", None
        beside = (os.path.dirname(file),) if match[1] else ()
        return match[1] or match[2], _find(match[1] or match[2], beside + self.include_dirs)

    def find(self, header: str) -> str | None:
        """Return the path of `<header>`."""
        return _find(header, self.include_dirs)

    def is_own(self, path: str) -> bool:
        """Whether a header is the project's, and not that of torch, CUDA or the system."""
        return not path.startswith(_library_dirs(self.include_dirs))

    @memoize
    def own_files(self) -> dict[str, bool]:
        """The source and the project's headers, each with whether it is included conditionally."""
        files = {self.source: False}
        for include in self.includes(self.is_own):
            if include.found and self.is_own(include.found):
                files[include.found] = files.get(include.found, True) and include.conditional
        return files

    def depths(self, path: str) -> list[int]:
        """Return how deeply one of `own_files` may be included. The source itself is at 0."""
        own = self.own_files()
        level = {self.source}
        found = []
        for depth in range(len(own)):
            if path in level:
                found.append(depth)
            included = (self.resolve(f, d)[1] for f in level for d in _include_directives(f))
            level = {file for file in included if file and file in own}
        return found

    def is_all_known(self) -> bool:
        """Whether `own_files` are all of the project's files that it reads."""
        for file in self.own_files():
            for directive in _include_directives(file):
                header, found = self.resolve(file, directive)
                is_own = directive.argument.startswith('"') and not directive.conditional
                if not header or (is_own and not found and _may_be_generated(header)):
                    return False
        return True

    def possible_inputs(self) -> list[str]:
        """Return `own_files`, plus all nearby headers if a macro names an included file."""
        files = list(self.own_files())
        directives = (directive for file in files for directive in _include_directives(file))
        if all(_HEADER.match(directive.argument) for directive in directives):
            return files
        folders = {*map(os.path.dirname, files), *self.include_dirs}
        own = sorted(folder for folder in folders if self.is_own(os.path.join(folder, "")))
        nearby = (path for folder in own for path in Path(folder).glob("*.*"))
        return files + [str(p) for p in nearby if p.suffix in (".h", ".hpp", ".cuh", ".inl")]


def unit_of(call: Call, source: str, directory: Path, implicit_dirs: Sequence[str] = ()) -> Unit:
    """Return a source's unit. `implicit_dirs` are the compiler's default include directories."""
    calls = with_nvcc_variables(call) if call.family == NVCC else [call]
    forwarded = " ".join(value.replace(",", " ") for c in calls for value in c.values("host"))
    if "-i" in forwarded.lower():
        calls += Command(f"gcc {forwarded}").calls()
    dirs = [os.path.join(directory, path) for each in calls for path in each.values("include_dir")]
    dirs += implicit_dirs
    for variable in ("CPATH", "CPLUS_INCLUDE_PATH"):
        dirs += folders_in(variable)
    return Unit(os.path.join(directory, source), (*dirs, *SYSTEM_INCLUDE_DIRS))


def _may_be_generated(header: str) -> bool:
    """Standard headers are often in quotes too, and so are those that torch has removed."""
    is_standard = "." not in header or header in ("stddef.h", "stdarg.h", "float.h", "omp.h")
    return not (is_standard or header.startswith(("TH", "ATen/")))


@memoize
def _include_directives(path: str) -> list[Directive]:
    return [directive for directive in directives_of(path) if directive.keyword == "include"]


@memoize
def _library_dirs(include_dirs: tuple[str, ...]) -> tuple[str, ...]:
    marked = (d for d in include_dirs if any(_find(mark, (d,)) for mark in _LIBRARY_MARKS))
    return tuple(os.path.join(os.path.normpath(directory), "") for directory in marked)


@memoize
def _find(header: str, directories: tuple[str, ...]) -> str | None:
    paths = (os.path.join(directory, header) for directory in directories)
    return next((os.path.normpath(path) for path in paths if os.path.isfile(path)), None)
