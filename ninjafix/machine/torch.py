"""An installed torch, read from its files: importing it is slow, and may fail."""

from __future__ import annotations

import glob
import os
import re
from functools import cached_property
from pathlib import Path

from ninjafix.machine.binaries import (
    defined_symbols,
    dynamic_strings,
    imports_by_dll,
    read_binary,
    undefined_symbols,
)
from ninjafix.machine.libraries import wheel_roots
from ninjafix.machine.releases import release_of
from ninjafix.model.targets import Target, cuda_targets, runs_code_for
from ninjafix.model.versions import format_version, parse_version
from ninjafix.system.cache import cached_on_disk, memoize
from ninjafix.system.files import read_text
from ninjafix.system.platform import WINDOWS
from ninjafix.system.python_source import constants_in, statements_in
from ninjafix.system.text import encode

_TORCH_SYMBOL = re.compile(
    r"_Z(?:T[VIS])?NK?(?:3c10|2at|5torch|6caffe2)|_ZN8pybind116detail11type_casterIN(?:2at|3c10)"
    r"|aoti_torch_|torch_(?:call_dispatcher|library_impl)|(?:_Z\d+)?TH(?:P|C|Cuda)[A-Z][a-z]"
)


class Torch:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.include_dir = os.path.join(directory, "include")
        self.lib_dir = os.path.join(directory, "lib")
        self.site_packages = os.path.dirname(directory)
        self.extension_module = os.path.join(directory, "utils", "cpp_extension.py")
        self.version_file = os.path.join(directory, "version.py")
        fields = constants_in(statements_in(self.version_file))
        self.release = str(fields.get("__version__", ""))
        self.version = parse_version(self.release)
        self.cuda = parse_version(str(fields.get("cuda") or ""))[:2] or None
        self.hip = bool(fields.get("hip"))  # it is built for ROCm

    def __str__(self) -> str:
        return f"torch {self.release}"

    @property
    def description(self) -> str:
        return f"{self} (CUDA {format_version(self.cuda)})" if self.cuda else str(self)

    @property
    def is_nightly(self) -> bool:
        """Whether it lies between two releases, so that its version does not tell its ABI."""
        return bool(re.search(r"\.dev|\da\d", self.release.partition("+")[0]))

    @cached_property
    def prefix(self) -> str | None:
        """The environment that it is installed in."""
        match = re.fullmatch(
            r"(.*)[\\/][Ll]ib(?:64)?(?:/python[^/]+)?[\\/]\w+-packages", self.site_packages
        )
        return match[1] if match else None

    @property
    def environment(self) -> str:
        return self.prefix or self.site_packages

    @cached_property
    def python(self) -> str | None:
        versioned = os.path.basename(os.path.dirname(self.site_packages))
        names = (f"bin/{versioned}", "bin/python", "python.exe", "Scripts/python.exe")
        paths = [os.path.join(self.prefix, name) for name in names] if self.prefix else []
        return next(filter(os.path.isfile, paths), None)

    @cached_property
    def _extension_source(self) -> str:
        return read_text(self.extension_module)

    @cached_property
    def lock_is_a_file(self) -> bool:
        """Whether the build lock is the existence of a file (up to torch 2.13), and not flock."""
        if not self._extension_source:
            return self.version < (2, 14)
        return "FileBaton(" in self._extension_source

    @cached_property
    def build_is_disabled(self) -> bool:
        """Whether torch was edited to run `ninja --version`, as some forum posts advise."""
        # The build is `command = [...]`, or in old releases the argument of `subprocess.run`.
        pattern = (
            r"""(command\s*=|subprocess\.run\()\s*\[\s*['"]ninja['"],\s*['"]--v(ersion)?['"]"""
        )
        return bool(re.search(pattern, self._extension_source))

    @cached_property
    def known_arches(self) -> frozenset[str] | None:
        """The targets that it accepts in TORCH_CUDA_ARCH_LIST, as names such as `90a`."""
        listed = re.search(r"supported_arches = \[(.*?)\]", self._extension_source, re.S)
        names = re.findall(r"(\d+)\.(\d[af]?)", listed[1]) if listed else []
        return frozenset(map("".join, names)) or None

    @cached_property
    def min_std(self) -> int:
        headers = ("ATen/ATen.h", "torch/csrc/api/include/torch/all.h", "c10/util/C++17.h")
        text = "".join(read_text(f"{self.include_dir}/{header}") for header in headers)
        stated = re.findall(r"#\s*error[^\n]*?C\+\+(\d\d)", text)
        by_version = 17 if self.version >= (2, 1) else 14 if self.version >= (1, 5) else 11
        return max(map(int, stated), default=by_version)

    @cached_property
    def min_gcc(self) -> int:
        text = read_text(f"{self.include_dir}/c10/util/C++17.h")
        stated = re.search(r"We need GCC (\d+)", text)
        # From 2.14 the headers state no minimum, and use parts of C++20 that gcc 10 lacks.
        return max(int(stated[1]) if stated else 0, 11 if self.version >= (2, 14) else 0)

    @cached_property
    def cxx11_abi(self) -> bool | None:
        names = dynamic_strings(f"{self.lib_dir}/libc10.so")
        # Look only at c10's own functions: old releases export parts of libstdc++ in both ABIs.
        return bool(re.search(rb"\0_ZN3c10[^\0]*__cxx11", names)) if names else None

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """The targets of its own kernels; empty if unknown."""
        config = read_text(f"{self.include_dir}/ATen/cuda/CUDAConfig.h")
        codes = re.findall(r"code=(\w+)", config)
        library = f"{self.lib_dir}/{'torch_cuda.dll' if WINDOWS else 'libtorch_cuda.so'}"
        if not codes and self.cuda:
            library = library if os.path.exists(library) else f"{self.lib_dir}/libtorch.so"
            codes = cached_on_disk("targets", [library], lambda: _codes_in(library))
        return cuda_targets(codes)

    @memoize
    def runs_on(self, capability: int) -> bool:
        if not self.cuda:
            return True
        release = release_of(self.cuda)
        possible = cuda_targets(f"sm_{name}" for name in release.targets) if release else ()
        targets = self.targets or possible
        newest = max((target.capability // 10 for target in targets), default=0)
        # Old PTX does not count, because cuBLAS and cuDNN would still have no code for the GPU.
        usable = [
            target
            for target in targets
            if not target.is_ptx or (target.capability // 10 == newest and self.cuda >= (11,))
        ]
        return not targets or any(
            t.runs_on(c) for t in usable for c in runs_code_for(capability, self.cuda)
        )

    @cached_property
    def libraries(self) -> list[str]:
        return sorted(glob.glob(f"{glob.escape(self.lib_dir)}/*.{'dll' if WINDOWS else 'so'}"))

    def missing_symbols(self, binary: Path) -> list[str]:
        """Return the torch symbols that a binary uses and this torch does not define."""

        def missing() -> list[str]:
            if WINDOWS:
                imports = imports_by_dll(binary).items()
                exported = ((names, self._exports(dll)) for dll, names in imports)
                return [n for names, known in exported if known for n in names if n not in known]
            used = list(filter(_TORCH_SYMBOL.match, undefined_symbols(binary)))
            strings, names = self._strings if used else ([], frozenset())
            # The linker can store a name as the end of a longer one, so search for the rest.
            rest = [symbol for symbol in used if names and encode(symbol) not in names]
            return [s for s in rest if not any(encode(s) + b"\0" in table for table in strings)]

        return cached_on_disk("missing symbols", [binary, *self.libraries], missing)

    @memoize
    def _exports(self, dll: str) -> frozenset[str]:
        """Empty unless this is one of torch's own DLLs."""
        is_own = dll.startswith(("c10", "torch", "caffe2"))
        return frozenset(defined_symbols(os.path.join(self.lib_dir, dll)) if is_own else ())

    @cached_property
    def _strings(self) -> tuple[list[bytes], frozenset[bytes]]:
        """The string table of each of its libraries, and the set of all names in them."""
        tables = list(map(dynamic_strings, self.libraries))
        return tables, frozenset(name for table in tables for name in table.split(b"\0") if name)

    @cached_property
    def library_dirs(self) -> list[str]:
        """The folders whose libraries are loaded, or found, once torch has been imported."""
        wheels = wheel_roots(self.site_packages, self.cuda[0]) if self.cuda else []
        return [f"{root}/lib" for root in (self.directory, *wheels, self.prefix) if root]


def _codes_in(library: str) -> list[str]:
    binary = read_binary(library)
    return list(map(str, binary.targets)) if binary else []
