"""Where the linker and the dynamic loader look for libraries."""

from __future__ import annotations

import glob
import os
import platform
import re
from typing import Iterable

from ninjafix.machine.binaries import read_binary, symbol_versions
from ninjafix.machine.python import Python
from ninjafix.model.versions import parse_version
from ninjafix.system.cache import memoize
from ninjafix.system.files import read_or_empty
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import folders_in

CUDA_LIBRARY = re.compile(
    r"cu(da|blas|dnn|fft|rand|solver|sparse|file|pti|libos|tensor)|nv|nccl|npp"
)
DRIVER_LIBRARIES = ("libcuda.so", "libnvidia-", "nvcuda.dll", "nvml.dll")
_GLIBCXX = {8: 25, 9: 26, 10: 28, 11: 29, 12: 30}  # the N of GLIBCXX_3.4.N in each gcc
_SYSTEM_DIRS = ("/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/usr/lib64", "/lib", "/lib64")


@memoize
def system_dirs() -> list[str]:
    if WINDOWS:  # Python 3.8 and newer do not search PATH. torch adds the toolkit's folder.
        toolkits = [value for name, value in os.environ.items() if name.startswith("CUDA_PATH")]
        bins = [f"{root}/{part}" for root in toolkits for part in ("bin", "bin/x64")]
        return [os.path.join(os.environ["SYSTEMROOT"], "System32"), *bins]
    return [*_SYSTEM_DIRS, *glob.glob("/usr/lib/*-linux-gnu")]


def find_for_linker(name: str, directories: Iterable[str]) -> str | None:
    """Return the file that `-l<name>` would link."""
    return _linked(name, (*directories, *folders_in("LIBRARY_PATH"), *system_dirs()))


@memoize
def _linked(name: str, searched: tuple[str, ...]) -> str | None:
    files = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
    paths = (os.path.join(directory, file) for directory in searched for file in files)
    return next(filter(os.path.isfile, paths), None)


def find_in_dirs(file: str, directories: Iterable[str]) -> str | None:
    return _linked(f":{file}", tuple(directories))


def find_for_loader(soname: str, directories: Iterable[str]) -> str | None:
    return find_in_dirs(soname, [*library_path(), *directories, *system_dirs()])


def library_path() -> list[str]:
    return folders_in("LD_LIBRARY_PATH")


def glibc_version() -> tuple[int, ...]:
    """Empty on a system without glibc."""
    name, version = platform.libc_ver()
    return parse_version(version) if name == "glibc" else ()


def is_loadable(soname: str, directories: Iterable[str]) -> bool:
    if find_for_loader(soname, directories):
        return True
    return b"/%s\0" % os.fsencode(soname) in _loader_cache()


@memoize
def _loader_cache() -> bytes:
    return read_or_empty("/etc/ld.so.cache")


@memoize
def library_in(name: str, directory: str) -> str | None:
    """Return a library's file in a directory: its plain name, or else the shortest other one."""
    stem = os.path.join(directory, f"lib{name}")
    versioned = sorted(glob.glob(f"{glob.escape(stem)}.so.[0-9]*"), key=len)
    return next(filter(os.path.isfile, [f"{stem}.so", *versioned, f"{stem}.a"]), None)


@memoize
def soname_of(path: str) -> str | None:
    """Return the name that the loader looks for, such as `libcudart.so.11.0`."""
    binary = read_binary(path, gpu_code=False)
    return (binary and binary.soname) or None


@memoize
def wheel_roots(site: str, cuda_major: int | None) -> list[str]:
    """Return the folders of the installed NVIDIA wheels for one CUDA major version."""
    runtimes = glob.glob(f"{glob.escape(site)}/nvidia/cuda_runtime/lib/libcudart.so.*")
    split_majors = {parse_version(path.rpartition(".so.")[2])[:1] for path in runtimes}
    roots = []
    for root in sorted(glob.glob(f"{glob.escape(site)}/nvidia/*")):
        merged = re.fullmatch(r"cu(\d+)", os.path.basename(root))
        majors = {(int(merged[1]),)} if merged else split_majors
        if cuda_major is None or not majors or (cuda_major,) in majors:
            roots.append(root)
    return roots


def python_library_dirs(python: Python) -> list[str]:
    """Return the folders of the libraries that came with a Python."""
    if not WINDOWS:
        return [f"{python.prefix}/lib"]
    roots = (python.prefix, python.base_prefix)
    return [f"{root}/{part}" for root in roots for part in ("", "DLLs", "Library/bin")]


def libstdcxx_of(python: Python) -> str | None:
    """Return the libstdc++ that a Python loads. A Python from conda has its own."""
    base = os.path.dirname(os.path.dirname(os.path.realpath(python.executable)))
    own = find_in_dirs("libstdc++.so.6", [f"{python.prefix}/lib", f"{base}/lib"])
    return own or find_for_loader("libstdc++.so.6", ())


def libstdcxx_gcc(python: Python) -> int:
    """Return the major version of the gcc that this Python's libstdc++ came with, or 0."""
    versions = symbol_versions(libstdcxx_of(python) or "", "GLIBCXX")
    newest = max((parse_version(name[8:])[2:] for name in versions), default=())
    return max((gcc for gcc, first in _GLIBCXX.items() if newest >= (first,)), default=0)
