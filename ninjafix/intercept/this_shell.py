"""What this shell gives a build, and a program that no shell starts would lack."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ninjafix.intercept.settings import FILE, WrapperSettings
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python
from ninjafix.machine.toolkits import torch_cuda_home
from ninjafix.packages.recipes import recipes
from ninjafix.packages.saved_settings import saved_files, saved_variables
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import path_dirs
from ninjafix.system.wrappers import is_wrapper, real_program

# Only these are saved: others may hold secrets, or belong to one session.
_PLACES = ("CUDA_HOME", "CUDA_PATH", "CUDNN_HOME", "CUDNN_PATH", "ROCM_HOME", "ROCM_PATH")
_COMPILERS = ("CC", "CXX", "CUDACXX", "CUDAHOSTCXX", "NVCC_CCBIN", "PYTORCH_NVCC")
_OPTIONS = (
    *("TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH", "CUDAARCHS"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "TORCH_EXTENSIONS_DIR"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
)
_MSVC = ("INCLUDE", "LIB", "LIBPATH", "VCTOOLSVERSION", "VSCMD_ARG_TGT_ARCH", "DISTUTILS_USE_SDK")
_PROGRAMS = ("ninja", "nvcc", "hipcc", "c++", "g++", "gcc", "cl")


def restore_shell_variables(python: Python) -> None:
    """Undo in this process what saved settings and `env --install` did to the user's values."""
    before: dict[str, str] = getattr(sys, "_ninjafix_environ", {})
    own_folders = [os.path.realpath(folder) for folder in sys.path]
    for file in saved_files(python):
        if os.path.realpath(file.parent) not in own_folders:
            continue  # our Python has not run it
        for name, value in saved_variables(file).items():
            if name not in before and os.environ.get(name) == value:
                del os.environ[name]
    if "PATH" in before:
        os.environ["PATH"] = before["PATH"]
    programs = [os.environ.get(name, "") for name in ("CC", "CXX")]
    programs.append(os.path.join(os.environ.get("CUDA_HOME", ""), "bin", "nvcc"))
    for wrapper in filter(is_wrapper, programs):
        folder = next(folder for folder in Path(wrapper).parents if (folder / FILE).exists())
        WrapperSettings.load(str(folder)).use_real_programs()


def build_variables() -> dict[str, str]:
    """Return the exported variables that steer a build."""
    names = [*_PLACES, *_COMPILERS, *_OPTIONS]
    names += [recipe.target_variable for recipe in recipes() if recipe.jit]
    if WINDOWS:
        names += _MSVC
    found = {name: os.environ[name] for name in names if os.environ.get(name)}
    for name, value in found.items():
        is_path = name in _PLACES or (name in _COMPILERS and os.path.dirname(value))
        if is_path and os.path.exists(value) and not os.path.isabs(value):
            found[name] = os.path.abspath(value)
    home = torch_cuda_home()
    if home and real_program("nvcc"):  # another PATH could lead torch to another toolkit
        found.setdefault("CUDA_HOME", os.path.abspath(home))
    return found


def tool_folders(machine: Machine) -> list[str]:
    """Return the folders of PATH that build tools come from, except those on every PATH."""
    words = [word for name in _COMPILERS for word in os.environ.get(name, "").split()]
    first = filter(None, map(real_program, [*_PROGRAMS, *words]))
    used = set(map(os.path.dirname, first))
    # A repair may switch to a toolkit or compiler that is not the first on PATH.
    spare = {os.path.dirname(toolkit.nvcc) for toolkit in machine.toolkits()}
    spare |= {os.path.dirname(compiler.path) for compiler in machine.compilers}
    folders = []
    for folder in map(os.path.normpath, path_dirs()):
        if folder in os.defpath.split(os.pathsep):
            spare.clear()  # saved folders come first, so a later one would hide the system's tools
        elif folder in used or folder in spare:
            folders.append(folder)
    return folders
