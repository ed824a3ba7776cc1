"""Which variables, and which parts of them, choose the program that a build makes."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Collection, Mapping

from ninjafix.system.files import is_owned_by_user

# Conda, images and a cluster's modules set these for everyone. The user may add to them.
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
_FLAGS = ("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS", "NVCC_PREPEND_FLAGS")
# setuptools, CMake and the compilers read these on behalf of setup.py.
TOOL_VARIABLES = (*_SEARCH_PATHS, *_FLAGS, "NVCC_APPEND_FLAGS", "DIST_EXTRA_CONFIG")

# These describe a machine or a shell.
_OF_THE_MACHINE = re.compile(
    r"(PYTHON|PIP_|_?UV_|CONDA_|NINJAFIX_|LD_|LC_|XDG_|SSH_|SLURM_).*|PATH|HOME|USER|LOGNAME|PWD"
    r"|SHELL|TERM|LANG|TMPDIR|HOSTNAME|VIRTUAL_ENV|CC|CXX|MAX_JOBS|MAKEFILES"
    r"|CUDA_(HOME|PATH|VISIBLE_DEVICES)|CUDAARCHS|TORCH_CUDA_ARCH_LIST|CMAKE_LIBRARY_PATH"
    r"|M(AKE)?FLAGS|CMAKE_POLICY_VERSION_MINIMUM|TORCH_(HOME|EXTENSIONS_DIR)"
)
# These choose how to compile or how to label the result, or tell what an image holds.
_HARMLESS = re.compile(
    r"FORCE_CUDA|CI|OS|.*_(JOBS|WORKERS|FORCE_BUILD)|.*(NVCC|BUILD|COMPILE|OMP_NUM|MKL_NUM)_THREADS"
    r"|.*(CUDA|GPU|ROCM|HIP|SM)_?(ARCHS?|ARCH_LIST|ARCHITECTURES)"
    r"|.*(BUILD|LOCAL|PACKAGE|PRETEND|TORCH|CU|CUDA|CUDNN|NCCL|ROCM|HIP)_VERSION"
)
_MACRO = re.compile(r"(?<!\S)-[DU] *(?!NDEBUG|_FORTIFY_SOURCE|CMAKE_|Python)\S+")
# Options for the generated code, but for those that conda and distributions give to everyone.
_CODE_OPTION = re.compile(
    r"(?<!\S)-(?:Ofast|-?use_fast_math|m(?!64|tune|arch=(?:nocona|x86-64|armv8-a)(?!\S))\S+"
    r"|f(?!(?:no-)?(?:(?i:pi[ce])|plt|stack-|omit-frame|merge-const|tree-vector|diagnostics)"
    r"|\w+-(?:sections|prefix-map|protection)|visibility|message|exceptions|permissive|use-ld)\S+)"
)
_SEARCH_FLAG = re.compile(r"(?<!\S)-(?:I|L|isystem|iquote|include) *(\S+)")
_PATH = re.compile(r"""(?:^|[\s=:;,'"]|-[IL]|-isystem)((?:/|[A-Za-z]:[\\/])[^\s:;,'"]+)""")
_OF_AN_INSTALLATION = ("bin/nvcc", "bin/nvcc.exe", "bin/hipcc", "conda-meta", "pyvenv.cfg")


def is_a_choice(variable: str) -> bool:
    return not _OF_THE_MACHINE.fullmatch(variable)


def paths_in(name: str, value: str) -> list[str]:
    """Return the files and folders that it names, but for those of toolkits and environments."""
    named = [value] if os.path.isabs(value) and os.path.exists(value) else _PATH.findall(value)
    paths = [path for path in named if os.path.exists(path) and not _is_installed(Path(path))]
    if name in TOOL_VARIABLES:
        return [p for p in paths if is_owned_by_user(p) and not p.startswith(("/usr/", "/opt/"))]
    return paths


def _is_installed(path: Path) -> bool:
    folders = (folder for folder in (path, *path.parents) if folder != folder.parent)
    return any(os.path.exists(f / name) for f in folders for name in _OF_AN_INSTALLATION)


def chosen_in(name: str, value: str, paths: Collection[str]) -> str:
    """Return the part of a value that changes the program. `paths` are from `paths_in`."""
    if name in _SEARCH_PATHS:
        entries = (each for each in value.split(os.pathsep) if each not in ("", "."))
        return os.pathsep.join(each for each in entries if each in paths or not os.path.isabs(each))
    if name in _FLAGS:
        searched = _SEARCH_FLAG.finditer(value)
        own = [each[0] for each in searched if each[1] in paths or not os.path.isabs(each[1])]
        return " ".join([*_MACRO.findall(value), *_CODE_OPTION.findall(value), *own])
    return value if is_a_choice(name) and not _HARMLESS.fullmatch(name) else ""


def with_compiler_flags(variables: Mapping[str, str | None]) -> dict[str, str | None]:
    """The compiler in `CXX="g++ -fopenmp"` is the machine's, but its flags are a choice."""
    found = dict(variables)
    for compiler, flags in (("CC", "CFLAGS"), ("CXX", "CXXFLAGS")):
        chosen = chosen_in(flags, os.environ.get(compiler, ""), ())
        if chosen:
            found[flags] = f"{chosen} {found.get(flags) or ''}".strip()
    return found


def to_record(name: str, value: str | None) -> str | None:
    """The rest of a search path would lead a rebuild to the files of an old toolkit."""
    if name in _SEARCH_PATHS:
        return chosen_in(name, value or "", paths_in(name, value or "")) or None
    return value


def is_everyones(name: str, value: str) -> bool:
    """Whether it holds only what conda, an image or a cluster's module sets for all."""
    is_shared = name in (*_SEARCH_PATHS, *_FLAGS)
    return is_shared and not chosen_in(name, value, paths_in(name, value))


def with_earlier_choice(name: str, now: str, chosen: str) -> str:
    """A value of today wins, unless it is only what everyone here has."""
    if not (chosen and now and is_everyones(name, now)):
        return now
    return (os.pathsep if name in _SEARCH_PATHS else " ").join([chosen, now])
