"""The wheels that were built here, each under a key of all that went into it."""

from __future__ import annotations

import contextlib
import os
import platform
import re
from functools import cached_property
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple

from ninjafix.machine.binaries import constants, read_binary
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import PackageError
from ninjafix.packages.build_record import record_in
from ninjafix.packages.choices import is_a_choice
from ninjafix.packages.distribution import (
    Distribution,
    canonical_name,
    hash_of,
    installed,
    requirement_name,
)
from ninjafix.packages.named_variables import named_variables
from ninjafix.packages.project import Project
from ninjafix.packages.recipes import recipe_named
from ninjafix.packages.same_code import is_generated
from ninjafix.packages.source_tree import repository_of, source_hash, tree_hashes
from ninjafix.packages.wheel import unpacked
from ninjafix.system import result_cache
from ninjafix.system.digest import digest, digest_file
from ninjafix.system.files import StrPath, read_or_empty, read_text, stamp
from ninjafix.system.process import run_program
from ninjafix.system.text import encode
from ninjafix.version import __version__

# torch, setuptools, CMake and the compilers read these without setup.py's help.
_OF_TOOLS = re.compile(
    r".*FLAGS|(TORCH|NVCC|CMAKE|SKBUILD|SETUPTOOLS|USE|WITH|BUILD)_.*"
    r"|DEBUG|DIST_EXTRA_CONFIG|CPATH|\w*(INCLUDE|LIBRARY)_PATH"
)
# Their versions do not show in a binary.
_ONLY_TOOLS = {"pip", "setuptools", "wheel", "packaging", "ninja", "psutil"}
# An rpath to these does nothing, since they are loaded before any extension.
_LOADED_WITH_TORCH = re.compile(r"lib(c10|torch|cudart|stdc\+\+|gcc_s|gomp|python)|lib[cm]\.so")
_SOURCE_NAME = rb"[^\0\s\"]*\.(?:c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inl|inc)\b"
_STARTS_A_TOOL = re.compile(r"""['"](cmake|make|meson|bash|sh)['" ]|\.sh['" ]|\bskbuild\b""")
# One of these changes when the system gets other headers or libraries.
_OF_THE_SYSTEM = ("/etc/ld.so.cache", "/var/lib/dpkg/status")
_OF_DISTUTILS = ("~/.pydistutils.cfg", "~/pydistutils.cfg")  # options for every build
_SYSTEM_HEADERS = ("/usr/include", "/usr/local/include")
_HEADERS = (".h", ".hpp", ".cuh", ".inl", ".pxd")
_ANYWHERE = "anywhere"


class Key(NamedTuple):
    name: str  # empty if the source is too large to be hashed
    files: dict[str, str]


class WheelCache:
    def __init__(self, project: Project, machine: Machine) -> None:
        self.project = project
        self.machine = machine

    def key(self, settings: object) -> Key:
        """For the project as it is now. `settings` are all else that decides on its build."""
        files = tree_hashes(self.project.folder)
        if not files:
            return Key("", {})
        return Key(digest(encode(repr([settings, files, *self._facts()]))), files)

    def fetch(self, key: Key, folder: Path) -> Path | None:
        for name in result_cache.names(key.name) if key.name else []:
            place, _, file = name.split("-", 2)
            wheel = folder / file
            if place in (_ANYWHERE, self._place) and result_cache.fetch(key.name, name, wheel):
                if record_in(wheel).holds_in(os.environ):
                    return wheel
                wheel.unlink()
        return None

    def keep(self, key: Key, wheel: Path) -> None:
        record = record_in(wheel)
        # A secret is not recorded, so no later build could be compared with this one.
        if not (key.name and record.torch and record.holds_in(os.environ)):
            return
        # What another build tool reads is not seen. Its objects are kept all the same.
        if self.project.has_other_build_system or _STARTS_A_TOOL.search(self.project.setup):
            return
        if self._was_edited(key) or any(map(os.path.isabs, self._words(record.variables))):
            return
        with contextlib.suppress(PackageError), unpacked(wheel) as package:
            place = self._place if self._names_this_place(package) else _ANYWHERE
            chosen = digest(encode(repr([record.variables, record.other_variables])))[:12]
            result_cache.keep(key.name, wheel, f"{place}-{chosen}-{wheel.name}")

    @staticmethod
    def _words(variables: Mapping[str, str]) -> list[str]:
        """A variable may name a folder of headers, which can change at any time."""
        words = (word for value in variables.values() for word in re.split(r"[\s=;]", value))
        return [re.sub("^-(I|L|isystem)", "", word) for word in words]

    def _was_edited(self, key: Key) -> bool:
        now = tree_hashes(self.project.folder)
        changed = (name for name, hashed in key.files.items() if now.get(name) != hashed)
        return not all(is_generated(self.project.folder / name) for name in changed)

    def _facts(self) -> Iterator[object]:
        torch = self.machine.torch
        python = self.machine.python
        folder = self.project.folder
        yield __version__, source_hash(folder), recipe_named(self.project.name)
        yield torch and (read_text(torch.version_file), torch.cxx11_abi), python.suffixes
        # A build may use all that this processor has.
        flags = re.search(r"(?m)^(flags|Features)\s*:.*", read_text("/proc/cpuinfo", 1 << 14))
        yield platform.system(), platform.machine(), platform.libc_ver(), flags and flags[0]
        system = [*_OF_THE_SYSTEM, *(file for each in _SYSTEM_HEADERS for file in _files_in(each))]
        yield [stamp(str(file)) for file in (*system, *sorted(Path("/usr/local/lib").glob("*.a")))]
        include = Path(python.prefix, "include")
        if str(include) not in _SYSTEM_HEADERS:  # by content, so that a like environment matches
            yield [(file.relative_to(include), digest_file(file)) for file in _files_in(include)]
        yield self._chosen_variables()
        yield [read_text(os.path.expanduser(file)) for file in _OF_DISTUTILS]
        used = [each for each in installed(python.paths) if self._is_used(each)]
        yield sorted((each.key, each.version, _edited_headers(each)) for each in used)
        if os.path.exists(repository_of(folder) / ".git"):  # the version may come from there
            yield run_program(["git", "describe", "--tags", "--always", "--long"], cwd=folder)

    def _chosen_variables(self) -> list[tuple[str, str]]:
        """The record has those that setup.py reads. These are those that it may pass on."""
        names = {*named_variables(self.project), *filter(_OF_TOOLS.fullmatch, os.environ)}
        return [(name, os.environ[name]) for name in sorted(names) if is_a_choice(name)]

    def _is_used(self, package: Distribution) -> bool:
        """Whether the build may compile against it."""
        if package.key in (*_ONLY_TOOLS, canonical_name(self.project.name)):
            return False
        return not self._used_names.isdisjoint(
            map(canonical_name, [package.name, *package.modules])
        )

    @cached_property
    def _used_names(self) -> set[str]:
        declared = map(requirement_name, self.project.declared_requirements)
        return {"torch", *declared, *map(canonical_name, self.project.mentioned_modules())}

    @property
    def _place(self) -> str:
        return digest(os.fsencode(f"{self.machine.python.prefix}\0{self.project.folder}"))[:12]

    def _names_this_place(self, package: Distribution) -> bool:
        """Whether it needs a file of this environment or checkout when it runs."""
        folders = [self.machine.python.prefix, str(self.project.folder)]
        named = b"|".join(re.escape(os.fsencode(each)) for each in folders if each != "/usr")
        pattern = re.compile(b"(?:%s)(?!%s)" % (named, _SOURCE_NAME))
        for path in map(Path, package.files):
            binary = read_binary(path, gpu_code=False) if path in package.binaries else None
            if binary:
                others = [name for name in binary.needed if not _LOADED_WITH_TORCH.match(name)]
                rpaths = [each for each in binary.rpaths if pattern.match(os.fsencode(each))]
                if any(os.path.exists(f"{each}/{name}") for each in rpaths for name in others):
                    return True
            if any(map(pattern.search, constants(path) if binary else [read_or_empty(path)])):
                return True
        return False


def _files_in(folder: StrPath) -> list[Path]:
    found = (Path(each, name) for each, _, names in os.walk(folder) for name in names)
    return sorted(filter(os.path.isfile, found))


def _edited_headers(package: Distribution) -> list[tuple[str, str]]:
    """An installer writes RECORD last. Forums often advise editing one of torch's headers."""
    installed_at = (stamp(package.info / "RECORD") or [0, 0])[1]
    headers = (name for name in package.listed_files if name.endswith(_HEADERS))
    newer = (n for n in headers if (stamp(f"{package.root}/{n}") or [0, 0])[1] > installed_at)
    hashes = ((name, hash_of(package.root / name)) for name in newer)
    return [(name, hashed) for name, hashed in hashes if hashed != package.record[name]]
