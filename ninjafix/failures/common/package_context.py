"""What is examined of a package: its binaries, and which of them are really loaded."""

from __future__ import annotations

import contextlib
import os
import platform
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Callable, Sequence, TypeVar

from ninjafix.failures.common import reinstall
from ninjafix.machine.binaries import Binary, dynamic_strings, read_binary
from ninjafix.machine.libraries import (
    DRIVER_LIBRARIES,
    find_for_loader,
    is_loadable,
    python_library_dirs,
    soname_of,
)
from ninjafix.machine.machine import Machine
from ninjafix.machine.torch import Torch
from ninjafix.model.errors import PackageError
from ninjafix.model.gpus import Gpu
from ninjafix.model.host import Host
from ninjafix.model.remedies import Remedy
from ninjafix.model.targets import Target, sorted_targets
from ninjafix.model.versions import torch_named_in
from ninjafix.packages.distribution import Distribution, module_path
from ninjafix.packages.imports import Import, imports_at_start
from ninjafix.packages.installer import working_installer
from ninjafix.packages.origin import conda_record
from ninjafix.system.cache import memoize
from ninjafix.system.files import read_or_empty, read_text

T = TypeVar("T")

# Plain text, since a pattern takes six times as long on the megabytes of names in some libraries.
_TORCH_NAMES = (
    *(b"libc10.so", b"libtorch.so", b"libtorch_cpu.so", b"libtorch_python.so"),
    *(b"\0c10.dll", b"\0torch.dll", b"\0torch_cpu.dll", b"\0torch_python.dll"),
    *(b"\0_ZN3c10", b"\0_ZN2at", b"aoti_torch_"),
)
_REGISTERS_KERNELS = b"\0__cudaRegisterFatBinary"
_TORCH_ITSELF = re.compile(r"(lib)?(c10|torch_cpu)(-\w+)?\.(so|dll)")
_PYTHON_TAG = re.compile(r"\.(cp(?:ython-)?\d+[a-z]*-[\w-]+)\.(so|pyd)$")
_TORCH_IN_NAME = re.compile(r"(?<![a-z])torch[_-]?(\d)[._]?(\d\d?)(?!\d)")
_PROCESSORS = {"x86_64": 62, "aarch64": 183, "ppc64le": 21, "AMD64": 0x8664}  # ELF's, and PE's
_ALWAYS_THERE = ("libpython", "ld-", "api-ms-", "ext-ms-")
_SOURCES = (".cu", ".cpp", ".cc")


def _names_torch(data: bytes) -> bool:
    return any(name in data for name in _TORCH_NAMES)


@dataclass(frozen=True, eq=False)
class PackageContext:
    machine: Machine
    package: Distribution
    gpus: tuple[Gpu, ...]
    given_remedy: Remedy | None = None  # for one that is not installed
    neighbours: Sequence[Distribution] = ()  # the other installed distributions
    amd_gpus: tuple[str, ...] = ()
    all_gpus: tuple[Gpu, ...] = ()  # with those that torch itself cannot use
    gpus_are_named: bool = False
    folder: Path = Path()  # where the user's program starts

    @property
    def torch(self) -> Torch | None:
        return self.machine.torch

    @cached_property
    def host(self) -> Host:
        host = self.machine.host(self.torch, self.all_gpus)
        with contextlib.suppress(PackageError):  # it has no installer that runs
            using = working_installer(host.installers, self.machine.python, self.package.installer)
            return host._replace(installers=using)
        return host

    @memoize
    def remedy(self) -> Remedy:
        """Return how to get a working copy of it."""
        if self.given_remedy:
            return self.given_remedy
        torch = next((each for each in self.neighbours if each.key == "torch"), None)
        return reinstall.for_installed(self.package, torch, self.machine.python.prefix, self.host)

    def name_of(self, path: Path) -> str:
        bases = [base.parent for base in self.package.modules.values() if base in path.parents]
        return os.path.relpath(path, bases[0]) if bases else path.name

    @cached_property
    def headers(self) -> dict[Path, Binary | None]:
        """Each binary's header, or None if it is missing, damaged or for another system."""
        paths = filter(self._was_installed, self.package.binaries)
        return {path: read_binary(path, gpu_code=False) for path in paths}

    def _was_installed(self, path: Path) -> bool:
        """A conda package keeps the RECORD of a wheel, although it may leave files out."""
        record = None if path.exists() else conda_record(self.package, self.machine.python.prefix)
        name = path.relative_to(self.package.root).as_posix() if record else ""
        return not record or f'/{name}"' in read_text(record, -1)

    @cached_property
    def extensions(self) -> list[Path]:
        """Its binaries that link against torch, even if they cannot be loaded here."""
        if any(_TORCH_ITSELF.match(path.name) for path in self.headers):
            return []  # this is torch, or it has a private copy

        def links_torch(path: Path) -> bool:
            if self.headers[path]:
                names = dynamic_strings(path)
                return _names_torch(names) or (_REGISTERS_KERNELS in names and self._is_built_here)
            is_library = path.suffix == ".dll" or (path.name[:3] == "lib" and ".so." in path.name)
            start = read_or_empty(path, 8 << 20)
            return _names_torch(start) or (not is_library and self._uses_torch)

        return list(filter(links_torch, self.headers))

    @cached_property
    def _is_built_here(self) -> bool:
        """The linker leaves torch out of an extension that calls none of its functions."""
        is_plain = re.search(r"^Tag: .*-linux_", self.package.read("WHEEL"), re.M)
        return bool(is_plain and self.package.installer in ("pip", "uv"))

    @cached_property
    def cuda_versions(self) -> list[tuple[int, ...]]:
        """If it has a library for each of several CUDA versions and picks torch's, these."""
        names = (re.search(r"cuda(1\d)(\d)(?!\d)", path.name) for path in self.package.binaries)
        found = sorted({(int(name[1]), int(name[2])) for name in names if name})
        return list(found) if found and self._uses_torch else []

    @cached_property
    def _uses_torch(self) -> bool:
        files = (base / "__init__.py" for base in self.package.modules.values())
        imports = (re.search(r"^(import|from) torch\b", read_text(file), re.M) for file in files)
        return "torch" in self.package.required_names or any(imports)

    @cached_property
    def should_be_compiled(self) -> bool:
        """Whether it shows signs of a torch extension, although it may have no binary."""
        project = self.package.project
        if project and "cpp_extension" in read_text(project / "setup.py"):
            return True
        is_platform_wheel = "Root-Is-Purelib: false" in self.package.read("WHEEL")
        has_sources = any(file.endswith(_SOURCES) for file in self.package.listed_files)
        is_built_here = bool(self.package.direct_url) or self.package.info.suffix != ".dist-info"
        return (is_platform_wheel or has_sources or is_built_here) and self._uses_torch

    @property
    def is_relevant(self) -> bool:
        is_torch = self.package.key == "torch"
        return not is_torch and bool(
            self.extensions or self.cuda_versions or self.should_be_compiled
        )

    def is_for_this_python(self, path: Path) -> bool:
        python = self.machine.python
        header = self.headers[path]
        # On Windows its name may have no tag, but it is linked to one version's DLL.
        linked = re.search(r"python3(\d+)t?\.dll", " ".join(header.needed if header else ()))
        if linked and not python.version.startswith(f"3.{linked[1]}."):
            return False
        return not _PYTHON_TAG.search(path.name) or path.name.endswith(python.suffixes[0])

    def is_native(self, path: Path) -> bool:
        header = self.headers[path]
        return bool(
            header and header.processor == _PROCESSORS.get(platform.machine(), header.processor)
        )

    @cached_property
    def loadable(self) -> list[Path]:
        """The extensions that are meant for this Python, processor and version of torch."""

        def is_for_this_torch(path: Path) -> bool:
            named = _TORCH_IN_NAME.search(self.name_of(path).partition(os.sep)[2])
            if not (named and self.torch):
                return True
            versions = (tuple(map(int, named.groups())), torch_named_in(named.string))
            return self.torch.version[:2] in versions

        usable = (p for p in self.extensions if self.is_for_this_python(p) and self.is_native(p))
        return list(filter(is_for_this_torch, usable))

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """The GPU targets in all of its binaries."""
        binaries = filter(None, map(read_binary, self.headers))
        return sorted_targets(target for binary in binaries for target in binary.targets)

    @property
    def has_gpu_code(self) -> bool:
        """Whether nvcc compiled any of it. CUDA sources may have no kernels of their own."""
        return any(header and header.is_cuda for header in self.headers.values())

    @cached_property
    def imports(self) -> list[Import]:
        return imports_at_start(self.package.modules)

    def is_imported(self, path: Path) -> bool:
        """Whether importing the package is sure to load this binary."""
        base = module_path(path)
        is_whole_package = (
            self.package.modules.get(base.name) == base and len(self.package.modules) == 1
        )
        return is_whole_package or any(each.base == base for each in self.imports)

    def variants(self, path: Path) -> list[Path]:
        """Return the loadable binaries whose paths differ from this one's only in numbers.

        A package that ships one for each CUDA, GPU or FFmpeg version loads just one of them.
        """
        return self._variants.get(re.sub(r"\d+", "", str(path)), [])

    @cached_property
    def _variants(self) -> dict[str, list[Path]]:
        groups: dict[str, list[Path]] = {}
        for path in self.loadable:
            groups.setdefault(re.sub(r"\d+", "", str(path)), []).append(path)
        return groups

    def affected(self, problem: Callable[[Path], T]) -> dict[Path, T]:
        """Return the binaries that have a problem, unless a working variant can be used."""
        found = {path: value for path in self.loadable for value in [problem(path)] if value}
        return {
            path: value
            for path, value in found.items()
            if all(other in found for other in self.variants(path)) or self.is_imported(path)
        }

    @memoize
    def libraries(self, path: Path) -> dict[str, str | None]:
        """Map each library that a binary needs to its file: "" if unknown, None if missing."""
        header = self.headers[path]
        folders = [
            *(header.rpaths if header else ()),
            *(self.torch.library_dirs if self.torch else ()),
            *python_library_dirs(self.machine.python),
        ]

        def find(name: str) -> str | None:
            found = find_for_loader(name, folders) or self._preloadable.get(name)
            is_elsewhere = name.startswith((*DRIVER_LIBRARIES, *_ALWAYS_THERE))
            return found or ("" if is_elsewhere or is_loadable(name, ()) else None)

        return {name: find(name) for name in (header.needed if header else ())}

    @cached_property
    def _preloadable(self) -> dict[str, str]:
        """Libraries that the package may load itself first: its own, and its requirements'."""
        required = [d for d in self.neighbours if d.key in self.package.required_names]
        paths = [path for each in (*required, self.package) for path in each.binaries]
        return {
            name: str(p) for p in paths if p.exists() for name in (p.name, soname_of(str(p)) or "")
        }
