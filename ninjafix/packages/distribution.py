"""One installed distribution, read from its metadata. Nothing of it is imported."""

from __future__ import annotations

import base64
import contextlib
import csv
import glob
import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Iterable, Iterator

from ninjafix.model.errors import PackageError
from ninjafix.system.cache import cached_on_disk
from ninjafix.system.digest import digest, digest_file
from ninjafix.system.files import read_text, stamp
from ninjafix.system.platform import WINDOWS
from ninjafix.system.python_source import constants_in, statements_in

MAX_METADATA_BYTES = 64 << 20
_LARGE_RECORD = 2000  # bytes, or about twenty files

BINARY = re.compile(r"\.(pyd|dll)$" if WINDOWS else r"\.(so(\.\d+)*|pyd)$")
_NOT_MODULES = ("__pycache__", "EGG-INFO", "..")


def canonical_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def requirement_name(requirement: str) -> str:
    return canonical_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def record_hash(data: bytes) -> str:
    return _as_in_record(digest(data))


def hash_of(path: Path) -> str:
    """Return a file's hash as RECORD has it, or "" if there is no such file."""
    hexadecimal = digest_file(path) if os.path.isfile(path) else None
    return _as_in_record(hexadecimal) if hexadecimal else ""


def _as_in_record(hexadecimal: str) -> str:
    return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(hexadecimal)).decode().rstrip("=")


def _sha256(hashed: str) -> str:
    """Some build tools pad the hash, or write it in hexadecimal."""
    if len(hashed) == 71 and re.fullmatch("sha256=[0-9a-f]+", hashed):
        return _as_in_record(hashed[7:])
    return hashed.rstrip("=") if hashed.startswith("sha256=") else ""


class Distribution:
    """`info` is a `.dist-info`, `.egg-info` or `EGG-INFO` folder."""

    def __init__(self, info: Path) -> None:
        self.info = info
        self.root = info.parent  # the paths of its files are relative to this

    def __str__(self) -> str:
        return f"{self.name} {self.version}".rstrip()

    def read(self, name: str) -> str:
        return read_text(self.info / name, MAX_METADATA_BYTES)

    @cached_property
    def _headers(self) -> str:
        text = self.read("METADATA") or self.read("PKG-INFO")
        return text.replace("\r", "").partition("\n\n")[0]

    def fields(self, key: str) -> list[str]:
        values = re.findall(rf"(?im)^{key}: *(.*\S)", self._headers)
        return [value for value in values if "\0" not in value]  # no command can take a NUL

    @cached_property
    def name(self) -> str:
        return next(iter(self.fields("Name")), self.info.stem.partition("-")[0])

    @property
    def key(self) -> str:
        return canonical_name(self.name)

    @cached_property
    def version(self) -> str:
        return next(iter(self.fields("Version")), self.info.stem.partition("-")[2])

    @cached_property
    def requirement_lines(self) -> list[str]:
        """With their markers, which `packages.requirements` evaluates."""
        unconditional = f"\n{self.read('requires.txt')}".partition("\n[")[0]
        return self.fields("Requires-Dist") or list(filter(None, unconditional.splitlines()))

    @cached_property
    def required_names(self) -> set[str]:
        """The distributions that it needs on some system, without extras."""
        return {requirement_name(each) for each in self.requirement_lines if "extra ==" not in each}

    @property
    def installer(self) -> str:
        return self.read("INSTALLER").strip()

    @property
    def is_published(self) -> bool:
        """Whether its wheel was made for an index. One built here has a plain `linux` tag."""
        return bool(re.search(r"^Tag: .*(many|musl)linux", self.read("WHEEL"), re.M))

    @property
    def is_large(self) -> bool:
        """Whether it has many files, and they change only with its RECORD."""
        size = (stamp(self.info / "RECORD") or [0])[0]
        return size >= _LARGE_RECORD and not self.project

    @cached_property
    def record(self) -> dict[str, str]:
        """The paths that its installer listed, each with its hash or ""."""
        if not os.path.lexists(self.info / "RECORD"):
            listed = self.read("installed-files.txt").splitlines()
            paths = (os.path.normpath(f"{self.info.name}/{name}") for name in listed)
            return {path.replace(os.sep, "/"): "" for path in paths}
        try:
            rows = [
                row for row in csv.reader(self.read("RECORD").lstrip("\ufeff").splitlines()) if row
            ]
        except csv.Error:
            rows = []
        if not rows or any(len(row) != 3 or not row[0] or "\0" in row[0] for row in rows):
            raise PackageError(
                f"{self.info / 'RECORD'} is damaged: each line must be `path,hash,size`",
                f"pip cannot uninstall {self.name} either. Reinstall it with --ignore-installed.",
            )
        return {path.replace("\\", "/"): _sha256(hashed) for path, hashed, _ in rows}

    @cached_property
    def listed_files(self) -> list[str]:
        """`record`, or nothing if that is missing or damaged."""
        with contextlib.suppress(PackageError):
            return list(self.record)
        return []

    @cached_property
    def direct_url(self) -> dict[str, Any]:
        """Where it was installed from, if that was not a package index. See PEP 610."""
        text = self.read("direct_url.json")
        with contextlib.suppress(ValueError, RecursionError):
            stored = json.loads(text or "{}")
            parts = ("dir_info", "vcs_info", "archive_info")
            if (
                isinstance(stored, dict)
                and all(isinstance(stored.get(part, {}), dict) for part in parts)
                and "\\u0000" not in text
            ):
                return stored
        return {"url": ""}  # damaged: the origin is unknown, but it was no index

    @cached_property
    def local_origin(self) -> Path | None:
        """The file or folder that it was installed from, which may no longer exist."""
        url = str(self.direct_url.get("url", ""))
        if not url.startswith("file:"):
            return None
        from urllib.request import url2pathname

        return Path(url2pathname(re.sub("^file:(//(localhost)?)?", "", url)))

    @cached_property
    def project(self) -> Path | None:
        """The source folder that it was installed from, which may no longer exist."""
        if self.local_origin and "dir_info" in self.direct_url:
            return self.local_origin / str(self.direct_url.get("subdirectory", ""))
        folders = (self.root, self.root.parent) if self.info.suffix == ".egg-info" else ()
        return next((folder for folder in folders if os.path.isfile(folder / "setup.py")), None)

    @property
    def is_editable(self) -> bool:
        is_develop = self.info.suffix == ".egg-info" and self.project
        return bool(is_develop or self.direct_url.get("dir_info", {}).get("editable"))

    @cached_property
    def modules(self) -> dict[str, Path]:
        """Its top-level import names, each with its path, which has no file suffix."""
        declared = self.read("top_level.txt").split()
        tops = {name.partition("/")[0] for name in self.listed_files}
        tops = {t for t in tops if not t.endswith(("-info", ".pth", ".libs", *_NOT_MODULES))}
        names = {top.partition(".")[0] for top in tops if not top.startswith("__editable__")}
        found = {
            name: self.root / name for name in sorted(names or declared) if name.isidentifier()
        }
        if self.is_editable and self.listed_files:
            found = self._editable_modules(declared or [self.name.replace("-", "_")])
        return found

    def _editable_modules(self, names: list[str]) -> dict[str, Path]:
        """An editable install adds folders to sys.path, or has a finder with a table of paths."""
        found: dict[str, Path] = {}
        for file in (name for name in self.listed_files if name.endswith((".pth", "_finder.py"))):
            text = read_text(self.root / file)
            for folder in filter(os.path.isabs, text.splitlines()):
                found.update({name: Path(folder, name) for name in names})
            table = constants_in(statements_in(self.root / file)).get("MAPPING", {})
            with contextlib.suppress(TypeError, AttributeError):
                found.update({name: Path(path) for name, path in table.items()})
        return found

    @cached_property
    def files(self) -> list[str]:
        """The paths of its files: as listed, or else as found under its modules."""
        if self.listed_files and not self.is_editable:
            return [os.path.join(self.root, name) for name in self.listed_files]
        return [file for base in self.modules.values() for file in _files_of_module(base)]

    @cached_property
    def binaries(self) -> list[Path]:
        """Its shared libraries, including listed ones that have been deleted."""
        if not self.is_large:
            return list(map(Path, self._find_binaries()))
        found = cached_on_disk("binaries", [self.info / "RECORD"], self._find_binaries)
        return list(map(Path, found))

    def _find_binaries(self) -> list[str]:
        likely = (file for file in self.files if WINDOWS or ".so" in file or ".pyd" in file)
        return list(filter(BINARY.search, likely))

    def module_name(self, binary: Path) -> str:
        """Return a name like `ops._C`, or "" for a file outside its modules."""
        stem = module_path(binary)
        for name, base in self.modules.items():
            if base == stem or base in stem.parents:
                return ".".join([name, *stem.relative_to(base).parts])
        return ""

    def has_name(self, name: str) -> bool:
        """Whether `name` is any spelling of its name, or of one of its modules."""
        modules = {canonical_name(module) for module in self.modules}
        return canonical_name(name) == self.key or canonical_name(name.partition(".")[0]) in modules


def module_path(binary: Path) -> Path:
    """Return the path without the suffixes that name a Python, a system or a version."""
    return binary.with_name(binary.name.partition(".")[0])


def _files_of_module(base: Path) -> Iterator[str]:
    yield from filter(os.path.isfile, glob.glob(f"{glob.escape(str(base))}.*"))
    for folder, subfolders, names in os.walk(base):
        subfolders[:] = [
            name for name in subfolders if name not in ("build", "__pycache__") and name[0] != "."
        ]
        yield from (os.path.join(folder, name) for name in names)


def distributions_in(folder: str | Path) -> list[Distribution]:
    """pip renames a distribution to start with `~` while it uninstalls it."""
    names = (
        sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    )
    infos = [name for name in names if name.endswith((".dist-info", ".egg-info", "EGG-INFO"))]
    return [Distribution(Path(folder, name)) for name in infos if name[0] != "~"]


def installed(paths: Iterable[str]) -> list[Distribution]:
    """Return the distributions on a sys.path. Of several with one name, the first wins."""
    found: dict[str, Distribution] = {}
    for path in paths:
        here = distributions_in(path)
        best = {each.key: each for each in sorted(here, key=_rank, reverse=True)}
        for each in here:
            found.setdefault(each.key, best[each.key])
    return list(found.values())


def _rank(package: Distribution) -> tuple[bool, int]:
    """`pip install --ignore-installed` leaves the old metadata beside that of the new files."""
    return package.info.suffix != ".dist-info", -(stamp(package.info / "RECORD") or [0, 0])[1]
