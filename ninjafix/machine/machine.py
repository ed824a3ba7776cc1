"""The machine's Python, torch, GPUs, toolkits and compilers, each looked up on first use."""

from __future__ import annotations

import os
import platform
import sys
from functools import cached_property
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from ninjafix.command.flags import program_name
from ninjafix.machine.compilers import Compiler, compiler_dirs, find_compilers
from ninjafix.machine.gpus import Driver, read_driver
from ninjafix.machine.installers import installers_for
from ninjafix.machine.msvc import Msvc, find_toolsets
from ninjafix.machine.python import Python, find_python
from ninjafix.machine.toolkits import Toolkit, find_nvccs, nvcc_in, resolve_nvcc
from ninjafix.machine.torch import Torch
from ninjafix.model.gpus import Gpu
from ninjafix.model.host import Argv, Host, Work
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import InstallToolchain
from ninjafix.system.cache import clear_caches, memoize
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import which


class Invocation(NamedTuple):
    """How the user started ninjafix."""

    arguments: Argv = ()  # which advice may add to
    # None if they did not allow downloads. It returns False if the toolchain was there.
    download: Callable[[InstallToolchain], bool] | None = None
    wheel_options: Argv = ()  # which a command that is advised must have too


class Machine:
    """For safety, a compiler that only a manifest names is run only if `building` is set."""

    def __init__(
        self,
        python: str | None = None,
        policy: Policy | None = None,
        building: bool = False,
        invocation: Invocation | None = None,
    ) -> None:
        self.invocation = invocation or Invocation()
        self._given_python = python
        self.python_was_given = bool(python)
        self.policy = policy or Policy()
        self.building = building
        self.installing = False  # its builds are part of an install
        self._toolkits: dict[str, Toolkit] = {}
        self._compilers: dict[str, Compiler] = {}
        if python:
            self.python  # noqa: B018  # report a bad --python even if it is never used

    @cached_property
    def python(self) -> Python:
        return find_python(self._given_python)

    @property
    def python_option(self) -> Argv:
        """What a printed command needs, to act on this same environment."""
        return ("--python", self.python.executable) if self.python_was_given else ()

    @cached_property
    def driver(self) -> Driver:
        return read_driver()

    @cached_property
    def torch(self) -> Torch | None:
        directory = self.python.torch_dir
        return self.torch_at(directory) if directory else None

    @memoize
    def torch_at(self, directory: str) -> Torch | None:
        torch = Torch(directory)
        return torch if torch.release else None

    def look_again(self) -> None:
        """Forget which toolkits and compilers exist, after one has been installed."""
        for name in ("_nvccs", "_compiler_dirs", "compilers"):
            vars(self).pop(name, None)
        clear_caches()

    def python_for(self, torch: Torch | None) -> str:
        """Return the active interpreter if it sees this torch, and otherwise the torch's own."""
        if torch and torch.directory != self.python.torch_dir:
            return torch.python or self.python.executable
        return self.python.executable

    def gpus(self, requested: Policy, remembered: Policy | None = None) -> tuple[Gpu, ...]:
        """Return the requested GPUs, or else the visible ones plus those saved for this build."""
        gpus = requested.gpus or (*(remembered.gpus if remembered else ()), *self.driver.gpus)
        return tuple({gpu.capability: gpu for gpu in gpus}.values())

    def host(self, torch: Torch | None = None, gpus: Sequence[Gpu] = ()) -> Host:
        """Describe it for advice about this torch, which need not be the active one."""
        options = self.python_option
        if self.policy.gpu:
            options += ("--gpu", ",".join(self.policy.gpu))
        has_rocm = os.path.exists("/dev/kfd") and os.path.isdir("/opt/rocm")
        is_jetson = os.path.exists("/etc/nv_tegra_release")
        is_arm = platform.machine().lower() in ("aarch64", "arm64")
        systems = {"win32": "Windows", "darwin": "macOS"}
        return Host(
            system="Jetson" if is_jetson else systems.get(sys.platform, ""),
            is_arm=is_arm,
            python=self.python.version,
            installers=installers_for(self.python_for(torch)),
            torch=torch.release if torch else "",
            gpus=tuple(gpus),
            has_amd_gpu=not gpus and bool(has_rocm or self.policy.amd_gpus),
            driver=self.driver.cuda or (),
            options=options,
            work=Work(
                has_build=True,
                is_underway=True,
                arguments=self.invocation.arguments,
                may_download=bool(self.invocation.download),
                wheel_options=self.invocation.wheel_options,
            ),
        )

    def loads_ptx(self, gpu: Gpu, toolkit: Toolkit | None) -> bool:
        """Whether the GPU's driver can load this toolkit's PTX. True if the driver is unknown."""
        is_here = any(gpu.capability == here.capability for here in self.driver.gpus)
        if is_here and self.driver.cuda and toolkit and toolkit.version:
            return toolkit.version <= self.driver.cuda
        return True

    @memoize
    def program(self, name: str, directory: Path | None = None) -> str | None:
        return which(name, directory)

    @cached_property
    def _nvccs(self) -> list[str]:
        given = self.policy.nvcc and self.program(nvcc_path(self.policy.nvcc))
        found = find_nvccs([self.python.prefix], self.python.site_packages)
        return [*([given] if given else []), *found]

    def toolkit(self, nvcc: str, directory: Path | None = None) -> Toolkit | None:
        """Return the toolkit of a command's nvcc, or None if there is no such file."""
        path = self.program(nvcc, directory)
        if path and path not in self._toolkits:
            known = map(os.path.realpath, [*self._nvccs, *map(resolve_nvcc, self._nvccs)])
            probed = self.building or os.path.realpath(path) in known
            self._toolkits[path] = Toolkit(path, probed)
        return self._toolkits[path] if path else None

    @memoize
    def toolkits(self, torch: Torch | None = None) -> list[Toolkit]:
        """Return each installed toolkit once, with the environment's own first."""
        nvccs = list(self._nvccs)
        if torch:
            nvccs += find_nvccs(filter(None, [torch.prefix]), [torch.site_packages])
        unique: dict[str, Toolkit] = {}
        for named in filter(None, map(self.toolkit, nvccs)):
            real = self.toolkit(os.path.join(named.root, "bin", os.path.basename(named.real_nvcc)))
            unique.setdefault(os.path.realpath(named.real_nvcc), real or named)
        return list(unique.values())

    @cached_property
    def _compiler_dirs(self) -> list[str]:
        roots = [os.path.dirname(os.path.dirname(nvcc)) for nvcc in self._nvccs]
        return compiler_dirs([self.python.prefix, *roots])

    def compiler(self, program: str, directory: Path | None = None) -> Compiler | None:
        path = self.program(program, directory)
        if path and path not in self._compilers:
            given = [self.program(name) for name in (self.policy.cxx, self.policy.ccbin) if name]
            probed = self.building or path in given or os.path.dirname(path) in self._compiler_dirs
            kind = Msvc if program_name(path) == "cl" else Compiler
            self._compilers[path] = kind(path, probed)
        return self._compilers[path] if path else None

    @property
    def default_compiler(self) -> Compiler | None:
        """The C++ compiler that torch calls. CXX may also contain a launcher and flags."""
        words = ["cl"] if WINDOWS else os.environ.get("CXX", "").split()
        return self.compiler(next((w for w in reversed(words) if w[0] != "-"), "c++"))

    @cached_property
    def compilers(self) -> list[Compiler]:
        paths = ["cl", *find_toolsets()] if WINDOWS else find_compilers(self._compiler_dirs)
        found = filter(None, map(self.compiler, paths))
        return list({os.path.normcase(host.path): host for host in found}.values())


def nvcc_path(given: str) -> str:
    """Return the nvcc that a value of `--nvcc` refers to."""
    return (which(given) or given) if given == "nvcc" else nvcc_in(given)
