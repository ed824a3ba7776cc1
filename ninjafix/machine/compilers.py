"""Host compilers."""

from __future__ import annotations

import glob
import os
import re
from functools import cached_property
from typing import Iterable, Iterator

from ninjafix.machine.private import private_prefixes
from ninjafix.model.versions import format_version, parse_version
from ninjafix.system.cache import data_beside
from ninjafix.system.process import path_dirs, run_cached
from ninjafix.system.wrappers import is_real_program

STANDARD_DIRS = ("/usr/bin", "/opt/rh/*/root/usr/bin", "/opt/gcc*/bin", "~/.local/gcc*/bin")

_CXX_NAME = re.compile(r"([\w.]+-)*(g\+\+|clang\+\+)(-[\d.]+)?")


class Compiler:
    """A C++ compiler. If `probed`, it is run to learn its properties; else only files are read."""

    oldest_cuda: tuple[int, ...] = ()  # that its standard library accepts

    def __init__(self, path: str, probed: bool) -> None:
        self.path = path
        self.probed = probed

    def __str__(self) -> str:
        return f"{self.kind} {format_version(self.version[:2])}" if self.version else self.path

    @cached_property
    def _macros(self) -> str:
        """Its predefined macros, or its error message if it cannot compile C++."""
        if not self.probed:
            return ""
        return run_cached([self.path, "-x", "c++", "-dM", "-E", os.devnull]).text

    def _macro(self, name: str) -> int | None:
        match = re.search(rf"#define {name} (\d+)", self._macros)
        return int(match[1]) if match else None

    @cached_property
    def kind(self) -> str:
        named = "clang" in os.path.basename(os.path.realpath(self.path))
        return "clang" if named or self._macro("__clang__") else "gcc"

    @cached_property
    def version(self) -> tuple[int, ...]:
        """Its major and minor version; empty if unknown."""
        is_clang = self.kind == "clang"
        major = self._macro("__clang_major__" if is_clang else "__GNUC__")
        minor = self._macro("__clang_minor__" if is_clang else "__GNUC_MINOR__")
        if major:
            return major, minor or 0
        if self.probed:
            return parse_version(
                run_cached([self.path, "-dumpfullversion", "-dumpversion"]).text.strip()
            )
        real = os.path.realpath(self.path)
        suffix = re.search(r"-(\d[\d.]*)$", real)
        beside = glob.glob(f"{glob.escape(os.path.dirname(real))}/../lib/gcc/*/[0-9]*")
        if suffix:
            return parse_version(suffix[1])
        return parse_version(os.path.basename(beside[0])) if len(beside) == 1 else ()

    @property
    def is_incomplete(self) -> bool:
        """Whether this is a gcc that was installed without its C++ support."""
        return "cc1plus" in self._macros

    @cached_property
    def default_std(self) -> int | None:
        year = self._macro("__cplusplus")
        return year and (year // 100 % 100 if year > 200000 else 3)

    def accepts_std(self, std: int | None) -> bool:
        return not self.version or self.version[0] >= oldest_with_std(self.kind, std)


def oldest_with_std(kind: str, std: int | None) -> int:
    """Return the first major version of gcc, clang or MSVC that takes a standard."""
    return int(data_beside(__file__)[kind].get(str(std), 0))


def compiler_dirs(prefixes: Iterable[str]) -> list[str]:
    standard = [d for p in STANDARD_DIRS for d in sorted(glob.glob(os.path.expanduser(p)))]
    named = [os.environ.get(name, "") for name in ("CXX", "CC", "CUDAHOSTCXX", "NVCC_CCBIN")]
    dirs = [*map(os.path.dirname, named), *path_dirs(), *(f"{p}/bin" for p in prefixes), *standard]
    dirs += [str(prefix / "bin") for prefix in private_prefixes("gcc-*")]
    return list(dict.fromkeys(filter(os.path.isabs, dirs)))


def find_compilers(directories: Iterable[str]) -> Iterator[str]:
    """Yield each C++ compiler for this machine's processor once."""
    processor = os.uname().machine if hasattr(os, "uname") else ""
    seen = set()
    for directory in directories:
        for path in sorted(glob.glob(f"{glob.escape(directory)}/*g++*"), key=len):
            match = _CXX_NAME.fullmatch(os.path.basename(path))
            native = match and (not match[1] or re.match(rf"{processor}-.*linux", match[0]))
            real = os.path.realpath(path)
            if native and real not in seen and is_real_program(path) and "ccache" not in real:
                seen.add(real)
                yield path
