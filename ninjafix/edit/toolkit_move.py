"""Finds the include and library directories that must change along with nvcc."""

from __future__ import annotations

import os
import re
from typing import Iterable, Iterator

from ninjafix.command.call import Command
from ninjafix.command.flags import NVCC
from ninjafix.edit.paths import ToolkitMove, directory_key
from ninjafix.machine.libraries import library_in
from ninjafix.machine.machine import Machine, nvcc_path
from ninjafix.machine.toolkits import NVCC_NAME, Toolkit

_LIB_DIRS = ("lib64", "lib", "lib/x64", "targets/x86_64-linux/lib", "targets/sbsa-linux/lib")
_INCLUDE_DIRS = ("include", "targets/x86_64-linux/include", "targets/sbsa-linux/include")
_ROOT_OF = re.compile(rf"(.*?)/(?:{'|'.join(_LIB_DIRS + _INCLUDE_DIRS)})")
_NAMED_CUDA = re.compile(r"(?i)(^|/)(cuda[-_]?[\d.]*|cuda/v?[\d.]+|nvidia/cu\d+)$")


def toolkit_move(
    requested_nvcc: str, commands: Iterable[str], windows: bool, machine: Machine
) -> ToolkitMove:
    """Return the path replacements for switching the commands to another nvcc."""
    nvcc = nvcc_path(requested_nvcc)
    toolkit = machine.toolkit(nvcc)
    places = _places(toolkit, nvcc, windows)
    roots = set(_old_roots(commands, windows))
    directories = {f"{root}/{old}": new for root in roots for old, new in places.items()}
    if toolkit and toolkit.defect and os.path.islink(nvcc):
        nvcc = toolkit.real_nvcc
    return ToolkitMove(nvcc, directories, _versioned_only(toolkit))


def _old_roots(commands: Iterable[str], windows: bool) -> Iterator[str]:
    """Yield each toolkit root in the commands. nvcc and the libraries may use different ones."""
    for text in commands:
        for call in Command(text, windows).calls():
            program = directory_key(call.program)
            if call.family == NVCC and "/bin/" in program:
                yield program.rpartition("/bin/")[0]
            cudart_positions = {o.first for o in call.options("library") if "cudart" in o.value}
            for option in call.options("lib_dir") + call.options("include_dir"):
                match = _ROOT_OF.fullmatch(directory_key(option.value))
                is_toolkit = (
                    match
                    and not match[1].endswith("/torch")
                    and (
                        (option.last + 1 in cudart_positions and _may_have_runtime(option.value))
                        or (cudart_positions and _is_runtime_of(option.value, match[1]))
                        or (_NAMED_CUDA.search(match[1]) and not _is_project(match[1]))
                    )
                )
                if match and is_toolkit:
                    yield match[1]


def _may_have_runtime(directory: str) -> bool:
    """False for a folder without libcudart, like Python's, which setuptools lists last."""
    return not os.path.isdir(directory) or bool(library_in("cudart", directory))


def _is_runtime_of(directory: str, root: str) -> bool:
    """Whether this is a toolkit's library folder, and not that of a system or an environment."""
    is_toolkit = os.path.isdir(f"{root}/nvvm") and not os.path.exists(f"{root}/bin/python")
    return is_toolkit and bool(library_in("cudart", directory))


def _is_project(root: str) -> bool:
    """Whether this is a project's own folder named `cuda`, and not a toolkit."""
    return os.path.isdir(root) and not os.path.exists(f"{root}/bin/{NVCC_NAME}")


def _places(toolkit: Toolkit | None, nvcc: str, windows: bool) -> dict[str, str]:
    """Map each usual subdirectory of a toolkit to its path in the new one."""
    slash = "\\" if "\\" in nvcc else "/"
    root = toolkit.root if toolkit else nvcc.rsplit(slash, 2)[0]
    include = (toolkit and toolkit.include_dir) or f"{root}{slash}include"
    usual_lib = f"{root}{slash}lib{slash}x64" if windows else f"{root}/lib64"
    lib_dirs = (toolkit and toolkit.lib_dirs) or [usual_lib]
    stubs = next(filter(os.path.isdir, (f"{d}/stubs" for d in lib_dirs)), f"{lib_dirs[0]}/stubs")
    places = {
        f"extras/CUPTI/{name}": f"{root}/extras/CUPTI/{name}" for name in ("include", "lib64")
    }
    for old in _INCLUDE_DIRS:
        places.update({old: include, f"{old}/cccl": f"{include}/cccl"})
    for old in _LIB_DIRS:
        places.update({old: lib_dirs[0], f"{old}/stubs": stubs})
    return places


def _versioned_only(toolkit: Toolkit | None) -> dict[str, str]:
    """Map library names to versioned files where there is no plain `.so`, as in NVIDIA's wheels."""
    if not (toolkit and toolkit.lib_dirs and toolkit.root != "/usr"):
        return {}
    directory = toolkit.lib_dirs[0]
    names = re.findall(r"^lib((?:cu|nv)\w+)\.so\.[\d.]+$", "\n".join(os.listdir(directory)), re.M)
    files = {name: os.path.basename(library_in(name, directory) or "") for name in names}
    return {name: file for name, file in files.items() if ".so." in file}
