"""CUDA toolkits: where they are, how they are laid out, and what their nvcc accepts."""

from __future__ import annotations

import glob
import os
import re
from functools import cached_property
from typing import Iterable, Iterator

from ninjafix.machine.private import private_prefixes
from ninjafix.machine.releases import release_of
from ninjafix.model.targets import Target
from ninjafix.model.versions import format_version, parse_version
from ninjafix.system.cache import memoize
from ninjafix.system.files import read_or_empty, read_text
from ninjafix.system.platform import EXE, WINDOWS
from ninjafix.system.process import folders_in, path_dirs, run_cached
from ninjafix.system.wrappers import is_real_program, real_program

NVCC_NAME = f"nvcc{EXE}"

_ROOT_VARIABLES = (
    *("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT"),
    *("CUDA_TOOLKIT_ROOT_DIR", "CUDATOOLKIT_HOME", "CUDA_INSTALL_PATH", "EBROOTCUDA"),
    *("NVHPC_CUDA_HOME", "CONDA_PREFIX"),
)
STANDARD_ROOTS = (
    *("/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda*", "/opt/cuda/[0-9]*", "/usr"),
    *("/opt/nvidia/cuda*", "/opt/nvidia/hpc_sdk/*/*/cuda/[0-9]*", "~/cuda*", "~/.local/cuda*"),
    "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*",
)


class Toolkit:
    """A CUDA toolkit. If `probed`, nvcc is run for its properties; else only files are read."""

    def __init__(self, nvcc: str, probed: bool) -> None:
        self.nvcc = nvcc
        self.probed = probed

    def __str__(self) -> str:
        return f"nvcc {format_version(self.version)}" if self.version else "nvcc"

    def _ask(self, *arguments: str) -> str:
        if not self.probed:
            return ""
        # Also watch the real nvcc, which can change while its wrapper script stays the same.
        return run_cached([self.nvcc, *arguments], also=[resolve_nvcc(self.nvcc)]).text

    @cached_property
    def real_nvcc(self) -> str:
        """The real nvcc behind wrapper scripts and file links. A linked toolkit root is kept."""
        path = resolve_nvcc(self.nvcc)
        if not os.path.exists(os.path.join(os.path.dirname(path), "nvcc.profile")):
            here = re.search(r"^#\$ _HERE_=(.+)", self._ask("--dryrun", "-E", "x.cu"), re.M)
            if here and os.path.isfile(os.path.join(here[1], NVCC_NAME)):
                return resolve_nvcc(os.path.join(here[1], NVCC_NAME))
        return path

    @property
    def root(self) -> str:
        root = os.path.dirname(os.path.dirname(self.real_nvcc))
        return re.sub(r"/lib/nvidia-cuda-toolkit$", "", root)  # Debian's is spread over /usr

    @property
    def wrong_ptxas(self) -> str | None:
        """Another toolkit's ptxas that this nvcc would run. Debian's nvcc takes it from PATH."""
        own = f"{self.root}/bin/ptxas"
        first = real_program("ptxas")
        beside = os.path.join(os.path.dirname(self.real_nvcc), "ptxas")
        if os.path.exists(beside) or not (first and os.path.exists(own)):
            return None
        return None if os.path.samefile(own, first) else first

    def _dirs(self, *patterns: str) -> list[str]:
        root = glob.escape(self.root)
        return [
            path for p in patterns for path in sorted(glob.glob(os.path.join(root, *p.split("/"))))
        ]

    @cached_property
    def include_dir(self) -> str | None:
        dirs = self._dirs("include", "targets/*/include")
        return next((d for d in dirs if os.path.isfile(f"{d}/cuda_runtime.h")), None)

    @cached_property
    def include_dirs(self) -> list[str]:
        """The include directories that nvcc searches by default."""
        parts = ("", "/cccl", "/targets/x64", "/targets/x64/cccl")  # the last two: conda on Windows
        dirs = [self.include_dir + part for part in parts] if self.include_dir else []
        return list(filter(os.path.isdir, dirs))

    @cached_property
    def lib_dirs(self) -> list[str]:
        """The library directories, starting with the one that has libcudart."""
        dirs = self._dirs("lib64", "lib/x64", "targets/*/lib", "lib/*-linux-gnu", "lib")
        return sorted(dirs, key=lambda d: not glob.glob(f"{glob.escape(d)}/*cudart*"))

    @cached_property
    def companion_roots(self) -> list[str]:
        """The folders next to the toolkit where NVIDIA's HPC SDK keeps cuBLAS and others."""
        return list(
            map(os.path.normpath, self._dirs(f"../../math_libs/{os.path.basename(self.root)}"))
        )

    @cached_property
    def version(self) -> tuple[int, ...]:
        """Empty if it is unknown."""
        release = re.search(r"release (\d+\.\d+)", self._ask("--version"))
        if release:
            return parse_version(release[1])
        return cuda_version_in(self.include_dir or f"{self.root}/include") or ()

    @cached_property
    def help(self) -> str:
        return self._ask("--help")

    @cached_property
    def targets(self) -> frozenset[str] | None:
        """The supported targets, as names such as `90a`; None if unknown."""
        allowed = re.findall(r"'(?:sm|compute)_(\d+[af]?)'", self.help.partition("Allowed")[2])
        if allowed:
            return frozenset(allowed)
        release = release_of(self.version)
        if release:
            return release.targets
        return frozenset(re.findall(r"compute_(\d+)", self._ask("--list-gpu-arch"))) or None

    def accepts(self, target: Target) -> bool:
        return self.targets is None or target.name in self.targets

    @property
    def base_targets(self) -> list[Target]:
        return sorted(Target(int(name)) for name in self.targets or () if name.isdigit())

    @property
    def default_targets(self) -> tuple[Target, ...]:
        """The targets that nvcc builds when no flag names any."""
        plain = self.base_targets
        if not plain:
            return ()
        default = Target(52) if Target(52) in plain and Target(30) not in plain else plain[0]
        return default, default.ptx

    @cached_property
    def max_std(self) -> int | None:
        listed = re.search(r"^\s*--std\b.*?Allowed values[^\n]*", self.help, re.M | re.S)
        numbers = re.findall(r"c\+\+(\d\d)", listed[0]) if listed else []
        release = release_of(self.version)
        return max(map(int, numbers)) if numbers else release and release.max_std

    @memoize
    def rejects(self, option: str) -> bool:
        """Whether nvcc rejects an option. Only its name is passed, as the value is untrusted."""
        if not re.fullmatch(r"--[a-z][\w-]+|-[a-z]+(-[a-z]+)+|-[Wf][\w-]+", option):
            return False
        if re.search(rf"(?<![\w-]){option}(?![\w-])", self.help) or not self.help:
            return False
        return "Unknown option" in self._ask("--dryrun", option, "-E", "x.cu")

    @cached_property
    def _host_config(self) -> str:
        return read_text(f"{self.include_dir}/crt/host_config.h") or read_text(
            f"{self.include_dir}/host_config.h"
        )

    def newest_host(self, kind: str) -> int | None:
        """Return the newest major version of gcc, clang or MSVC that this nvcc supports."""
        if kind == "msvc":
            return self.msvc_versions[-1] if self.msvc_versions else None
        if kind == "clang":
            bound = re.search(r"clang version must be less than (\d+)", self._host_config)
            return int(bound[1]) - 1 if bound else None
        bound = re.search(r"#\s*if\s+\(?__GNUC__\s*>\s*(\d+)", self._host_config)
        release = release_of(self.version)
        return int(bound[1]) if bound else release and release.max_gcc

    @cached_property
    def msvc_versions(self) -> range:
        """The values of `_MSC_VER` that it accepts; empty if unknown."""
        stated = re.search(r"_MSC_VER < (\d+) \|\| _MSC_VER >(=?) (\d+)", self._host_config)
        return range(int(stated[1]), int(stated[3]) + (not stated[2])) if stated else range(0)

    @cached_property
    def defect(self) -> str | None:
        """Why this nvcc cannot compile anything, if its files show a reason."""
        here = os.path.dirname(self.nvcc)
        if os.path.islink(self.nvcc) and not os.path.exists(f"{here}/nvcc.profile"):
            real = os.path.realpath(self.nvcc)
            if os.path.exists(f"{os.path.dirname(real)}/nvcc.profile"):
                return (
                    f"{self.nvcc} is a link to {real}, and nvcc cannot find its files through one"
                )
        wheels = {name: self._wheel_version(name) for name in ("nvidia_cuda_nvcc", "nvidia_nvvm")}
        if all(wheels.values()) and wheels["nvidia_nvvm"] > wheels["nvidia_cuda_nvcc"]:
            nvcc, nvvm = map(format_version, wheels.values())
            return f"nvidia-nvvm {nvvm} writes PTX that nvidia-cuda-nvcc {nvcc} cannot read"
        return None

    def _wheel_version(self, name: str) -> tuple[int, ...]:
        found = self._dirs(f"../../{name}-*.dist-info")
        match = re.search(r"-(\d+\.\d+)[^/\\]*$", found[-1]) if found else None
        return parse_version(match[1]) if match else ()


def cuda_version_in(include_dir: str) -> tuple[int, ...] | None:
    for header in ("cuda_runtime_api.h", "cuda.h"):
        text = read_text(f"{include_dir}/{header}", 1 << 16)
        match = re.search(r"#define CUDA(?:RT)?_VERSION\s+(\d{4,6})", text)
        if match:
            return int(match[1]) // 1000, int(match[1]) % 1000 // 10
    return None


def resolve_nvcc(nvcc: str) -> str:
    """Follow symbolic links and shell scripts that only call another nvcc."""
    for _ in range(8):
        head = read_or_empty(nvcc, 2048)
        script = head.decode(errors="replace") if head.startswith(b"#!") else ""
        called = re.search(r"""^[^#\n]*?(/[^\s"'$]*/nvcc)["']?\s+"?\$[@*]""", script, re.M)
        if os.path.islink(nvcc):
            nvcc = os.path.realpath(nvcc)
        elif called and os.path.isfile(called[1]):
            nvcc = called[1]
        else:
            break
    return nvcc


def nvcc_in(path: str) -> str:
    """Return the nvcc for a path to the file itself, a toolkit root or a `bin` directory."""
    if re.search(r"(?i)(^|[\\/])nvcc(\.exe)?$", path) and not os.path.isdir(path):
        return path
    if os.path.isfile(path):
        return path
    if "\\" in path:
        return path.rstrip("\\") + "\\bin\\nvcc"
    direct = os.path.join(path, NVCC_NAME)
    return direct if os.path.isfile(direct) else os.path.join(path, "bin", NVCC_NAME)


def torch_cuda_home() -> str | None:
    """Return the CUDA_HOME that torch would choose."""
    nvcc = real_program("nvcc")
    default = "/usr/local/cuda" if os.path.exists("/usr/local/cuda") else None
    guess = os.path.dirname(os.path.dirname(nvcc)) if nvcc else default
    return os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or guess


def find_nvccs(prefixes: Iterable[str], site_packages: Iterable[str]) -> Iterator[str]:
    """Yield each nvcc from variables, PATH, the environment and standard places, in that order."""
    roots = [root for name in _ROOT_VARIABLES for root in folders_in(name) if os.path.isabs(root)]
    patterns = [f"{glob.escape(site)}/nvidia/cu[0-9]*" for site in site_packages]
    if "NVHPC_ROOT" in os.environ:
        patterns.append(f"{glob.escape(os.environ['NVHPC_ROOT'])}/cuda/[0-9]*")
    patterns += map(os.path.expanduser, STANDARD_ROOTS)
    candidates = [os.path.join(root, "bin", NVCC_NAME) for root in roots]
    candidates += [os.path.join(directory, NVCC_NAME) for directory in path_dirs()]
    candidates += [os.environ.get("CUDACXX", "")]
    others = [*prefixes, *(root for p in patterns for root in sorted(glob.glob(p), reverse=True))]
    others += map(str, private_prefixes("cuda-*"))
    others += [os.path.join(root, "Library") for root in others if WINDOWS]  # conda's layout
    candidates += [os.path.join(root, "bin", NVCC_NAME) for root in others]
    for path in dict.fromkeys(candidates):
        if os.path.isabs(path) and is_real_program(path):
            yield os.path.normpath(path)
