"""Decides which programs get a wrapper, and which variables make a command find them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ninjafix.intercept.install_kind import PACKAGE
from ninjafix.intercept.scripts import write_wrappers
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.machine.libraries import library_in
from ninjafix.machine.machine import Machine
from ninjafix.machine.toolkits import Toolkit
from ninjafix.machine.torch import Torch
from ninjafix.sources import name_uses
from ninjafix.system.platform import WINDOWS
from ninjafix.system.wrappers import (
    CXX_LAUNCHER,
    MAKE_SHELL,
    MAKE_TOOLS,
    NVCC_LAUNCHER,
    SETUP_HELPER,
    is_wrapper,
    real_program,
)

_NINJA_DIR = "ninja"
COMPILER_DIR = "compilers"
_WHEEL_LIBRARIES = "wheel-libraries-"
_HOME_TOOLKIT = "cuda"
_PATH_TOOLKIT = "cuda-on-path"
_MAKEFILE = "make/shell.mk"
_MAKE_TOOLS_DIR = "make-tools"
_HOOK_DIR = "ninjafix-hook"
_BUILD_TOOLS = ("c++", "g++", "cc", "gcc", "clang", "clang++", "cmake")
# Only CUDA's tools are linked: conda's and Debian's bin folders contain much else.
_CUDA_TOOL = re.compile(r"nv(cc|link|disasm|prune)|cu(da|obj|\+\+)|ptxas|fatbin|bin2c|crt$")


class WrapperFolder:
    """The wrappers and links to create. Keys are paths inside the wrapper folder."""

    def __init__(self, ninja: str) -> None:
        self._programs = {f"{_NINJA_DIR}/ninja": ninja}
        self._links: dict[str, str] = {}
        self._roots: dict[str, str] = {}
        self._named: dict[str, str] = {}  # variables that must point into the folder

    def add_compilers(self, machine: Machine, chosen: dict[str, str]) -> None:
        defaults = dict(zip(("CC", "CXX"), machine.python.compilers))
        wanted = {
            variable: chosen.get(variable) or os.environ.get(variable) or default
            for variable, default in defaults.items()
        }
        for name in (*_BUILD_TOOLS, *(w for value in wanted.values() for w in value.split())):
            real = None if os.sep in name or name.endswith("ccache") else real_program(name)
            if real:
                self._programs[f"{COMPILER_DIR}/{name}"] = real
        # A compiler given by its full path is not found through PATH, so change the variable.
        for variable, path in wanted.items():
            if os.path.isabs(path) and os.path.isfile(path) and not is_wrapper(path):
                self._named[variable] = f"{variable}/{os.path.basename(path)}"
                self._programs[self._named[variable]] = path

    def add_make_tools(self) -> None:
        """Catch make and CMake, for a command that was not known to start them."""
        for name in MAKE_TOOLS:
            real = real_program(name)
            if real:
                self._programs[f"{_MAKE_TOOLS_DIR}/{name}"] = real

    def add_toolkits(self, machine: Machine, chosen: Toolkit | None, as_home: bool) -> None:
        """Wrap the toolkit on PATH for Makefiles, and the chosen one as torch's CUDA_HOME."""
        nvcc = real_program("nvcc")
        on_path = machine.toolkit(nvcc) if nvcc else chosen
        if on_path:
            self._mirror(on_path, _PATH_TOOLKIT)
        if chosen and as_home:
            self._mirror(chosen, _HOME_TOOLKIT)
            self._named.update(CUDA_HOME=_HOME_TOOLKIT, CUDA_PATH=_HOME_TOOLKIT)

    def add_wheel_libraries(self, toolkit: Toolkit, torch: Torch) -> None:
        """Let CMake find the libraries of torch's wheels, which have only versioned file names."""
        is_same_major = torch.cuda and toolkit.version and torch.cuda[0] == toolkit.version[0]
        if not is_same_major:
            return
        folders = [d for d in torch.library_dirs if "/nvidia/" in d]
        for number, folder in enumerate(folders):
            for name in re.findall(
                r"^lib((?:cu|nv)\w+)\.so\.\d+$", "\n".join(_names(folder)), re.M
            ):
                if not any(library_in(name, directory) for directory in toolkit.lib_dirs):
                    self._roots[f"{_WHEEL_LIBRARIES}{number}"] = folder
                    self._links[f"{_WHEEL_LIBRARIES}{number}/lib{name}.so"] = str(
                        library_in(name, folder)
                    )

    def _mirror(self, toolkit: Toolkit, place: str) -> None:
        """Recreate a toolkit with links, in NVIDIA's standard layout, around a wrapped nvcc."""
        tools = [f"bin/{name}" for name in _names(f"{toolkit.root}/bin") if _CUDA_TOOL.match(name)]
        links = {name: os.path.join(toolkit.root, name) for name in _names(toolkit.root) + tools}
        usual = {"include": toolkit.include_dir, "lib64": next(iter(toolkit.lib_dirs), None)}
        links.update({name: real for name, real in usual.items() if real})
        links.pop("bin", None)
        self._links.update({f"{place}/{name}": real for name, real in links.items()})
        self._programs[f"{place}/bin/nvcc"] = toolkit.nvcc
        self._roots[place] = toolkit.root

    @property
    def moves(self) -> tuple[tuple[str, str], ...]:
        """Pairs of a path in the wrapper folder and the real path that it stands for."""
        moves = dict(self._roots)
        for path, real in {**self._links, **self._programs}.items():
            place, _, rest = path.partition("/")
            if real != f"{self._roots.get(place)}/{rest}" and not WINDOWS:
                moves[path] = real
        return tuple(moves.items())

    def write(self, settings: WrapperSettings) -> tuple[Path, list[str], dict[str, str]]:
        """Create the folder. Return it, the directories for PATH, and other variables to set."""
        programs = dict(self._programs)
        links = dict(self._links)
        options = settings.options
        here = Path(__file__).parent
        has_hook = options.install == PACKAGE or options.watches
        if has_hook:
            programs[SETUP_HELPER] = ""
            links[f"{_HOOK_DIR}/sitecustomize.py"] = str(here / "hook/sitecustomize.py")
            for file in sorted(here.glob("hook/*.py")):
                links[f"{_HOOK_DIR}/_ninjafix_hook/{file.name}"] = str(file)
        if has_hook and not settings.policy.no_compat:
            for file in sorted(name_uses.FOLDER.glob("*.py")):
                links[f"{_HOOK_DIR}/{name_uses.PACKAGE}/{file.name}"] = str(file)
        if options.install and not WINDOWS:
            programs.update({MAKE_SHELL: "/bin/sh", NVCC_LAUNCHER: "", CXX_LAUNCHER: ""})
            links[_MAKEFILE] = str(here / "shell.mk")
        folder = write_wrappers(settings, programs, links)
        variables = {name: str(folder / path) for name, path in self._named.items()}
        if _MAKEFILE in links and "MAKEFILES" not in os.environ:
            variables["MAKEFILES"] = str(folder / _MAKEFILE)
        if has_hook:
            others = filter(None, [os.environ.get("PYTHONPATH")])
            variables["PYTHONPATH"] = os.pathsep.join([str(folder / _HOOK_DIR), *others])
        wheels = [str(folder / name) for name in self._roots if name.startswith(_WHEEL_LIBRARIES)]
        if wheels:
            own = filter(None, [os.environ.get("CMAKE_LIBRARY_PATH")])
            variables["CMAKE_LIBRARY_PATH"] = os.pathsep.join([*own, *wheels])
        names = (_NINJA_DIR, COMPILER_DIR, _MAKE_TOOLS_DIR, f"{_PATH_TOOLKIT}/bin")
        on_path = (folder / name for name in names)
        return folder, [str(directory) for directory in on_path if directory.is_dir()], variables


def _names(directory: str) -> list[str]:
    return sorted(os.listdir(directory)) if os.path.isdir(directory) else []
