"""Chooses the environment variables that torch needs before a build can start."""

from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple

from ninjafix.intercept.install_kind import MAKE
from ninjafix.machine.compilers import Compiler
from ninjafix.machine.machine import Machine, nvcc_path
from ninjafix.machine.msvc import Msvc
from ninjafix.machine.toolkits import Toolkit, torch_cuda_home
from ninjafix.model import targets
from ninjafix.model.errors import PolicyError
from ninjafix.model.gpus import Gpu
from ninjafix.model.policy import Policy
from ninjafix.model.targets import Target, cuda_targets, parse_arch, sorted_targets
from ninjafix.rules.target_moves import CHOSEN_FOR_CMAKE
from ninjafix.system.resources import cores, has_jobserver, jobs_in_memory
from ninjafix.toolchain.choose import choose_toolchain, too_new

ARCH_LIST = "TORCH_CUDA_ARCH_LIST"


class Variable(NamedTuple):
    name: str
    value: str
    why: str


class Choices:
    """For an install, all useful variables are set. Otherwise only those torch fails without."""

    def __init__(self, machine: Machine, policy: Policy, install: str | None, exact: bool) -> None:
        self.machine = machine
        self.policy = policy
        self.install = install
        self.torch = machine.torch
        # DeepSpeed checks CUDA_HOME against torch before each of its JIT builds.
        self.exact = exact or any(os.path.isdir(f"{p}/deepspeed") for p in machine.python.paths)
        self.requirements, self.toolkit, self.host, self.default_toolkit = choose_toolchain(
            machine, policy, self.exact
        )
        self.home = torch_cuda_home()
        if policy.nvcc and not self.requirements.named:
            raise PolicyError(f"nvcc: {nvcc_path(policy.nvcc)} does not exist")

    def variables(self) -> Iterator[Variable]:
        if self.toolkit and self.torch:
            yield from self._cuda_home(self.toolkit)
        if self.torch and self.torch.cuda:
            yield from self._arch_list()
        amd = [*filter(targets.is_amd, self.policy.arch)] or self.policy.amd_gpus
        if amd:
            yield from _unless_set("PYTORCH_ROCM_ARCH", ";".join(amd), "for the GPUs given")
        # torch runs the default compiler even before a JIT build.
        if isinstance(self.host, Msvc):
            yield from _msvc_variables(self.host)
        elif self.install or not self.requirements.host:
            yield from self._compilers()
        if self.install and self.toolkit and self.policy.gpus and not self._visible_gpus:
            yield from _unless_set(
                "FORCE_CUDA", "1", "otherwise many packages build for the CPU only"
            )
        if self.policy.gpus or self.policy.targets:
            yield from self._other_target_lists()
        # MAX_JOBS becomes ninja's -j, which would turn off the jobserver of make.
        if self.install != MAKE and not has_jobserver():
            yield from self._jobs()

    def _jobs(self) -> Iterator[Variable]:
        jobs = jobs_in_memory()
        if jobs and jobs < cores() + 2:
            yield from _unless_set("MAX_JOBS", str(jobs), "more compilers would not fit in memory")
        elif self.policy.fast:  # some packages choose fewer if it is unset
            yield from _unless_set("MAX_JOBS", str(cores() + 2), "")

    def _other_target_lists(self) -> Iterator[Variable]:
        """Other generators do not read torch's variable. An empty reason is not announced."""
        numbers = sorted({each.capability for each in self.policy.targets or self.policy.gpus})
        plain, why = [targets.format_capability(number) for number in numbers], "for the GPUs given"
        # flashinfer's kernels for Hopper and later need the `a` targets.
        specific = [name + "a" * (number >= 90) for name, number in zip(plain, numbers)]
        for module, names in (("flashinfer", specific), ("tvm_ffi", plain)):
            is_installed = any(os.path.isdir(f"{p}/{module}") for p in self.machine.python.paths)
            for variable in _unless_set(f"{module.upper()}_CUDA_ARCH_LIST", " ".join(names), why):
                yield variable._replace(why=why * is_installed)
        usable = [n for n in numbers if self.toolkit and self.toolkit.accepts(Target(n))]
        if usable and not os.environ.get("CUDAARCHS"):
            chosen = ";".join(map(str, usable))
            yield Variable("CUDAARCHS", chosen, why * bool(self.install))
            yield Variable(CHOSEN_FOR_CMAKE, chosen, "")

    def _cuda_home(self, toolkit: Toolkit) -> Iterator[Variable]:
        if self.home is None:
            yield Variable("CUDA_HOME", toolkit.root, f"{toolkit}; torch finds no toolkit")
        elif (self.install or self.exact) and os.path.realpath(self.home) != os.path.realpath(
            toolkit.root
        ):
            yield Variable("CUDA_HOME", toolkit.root, f"{toolkit}; torch would use {self.home}")

    @property
    def _visible_gpus(self) -> list[Target]:
        return [Target(gpu.capability) for gpu in self.machine.driver.visible_gpus]

    def _arch_list(self) -> Iterator[Variable]:
        why = self._why_torch_raises()
        corrected = self._corrected_arch_list() if why else ""
        if corrected:
            yield Variable(ARCH_LIST, corrected, f"{why}; this is the same list in its syntax")
            return
        if not why and self.install and self.policy.gpus and not os.environ.get(ARCH_LIST):
            why = "for the GPUs given"
        usable = self._usable_targets() if why else []
        if not usable:
            return
        wanted = [Target(t.capability) for t in self.policy.targets]
        wanted = wanted or [Target(gpu.capability) for gpu in self.requirements.gpus]
        if not wanted and self.torch:
            wanted = [target for target in self.torch.targets if target in usable] or usable[:1]
            why += "; these are torch's targets; use --gpu to build only yours"
        nearest = (max((t for t in usable if t <= w), default=usable[0]) for w in wanted)
        names = ";".join(
            targets.format_capability(target.capability) for target in sorted_targets(nearest)
        )
        chosen = names if self.policy.no_ptx else f"{names}+PTX"
        yield Variable(ARCH_LIST, chosen, why)
        # In the commands, the rules could not tell these targets from the author's own.
        yield Variable(targets.CHOSEN_TARGETS, " ".join(parse_arch(chosen)), "")

    def _corrected_arch_list(self) -> str:
        """Rewrite a list such as `80,sm_86+ptx` in torch's syntax. Empty if that is not enough."""
        try:
            wanted = cuda_targets(parse_arch(os.environ.get(ARCH_LIST, "").strip("'\"[]")))
        except PolicyError:
            return ""
        known = self.torch and self.torch.known_arches
        names = {t.name: targets.format_capability(t.capability) + t.suffix for t in wanted}
        ptx = {target.name for target in wanted if target.is_ptx}
        entries = [text + "+PTX" * (name in ptx) for name, text in names.items()]
        return ";".join(entries) if set(names) <= (known or set(names)) else ""

    def _usable_targets(self) -> list[Target]:
        """Return the targets that both this torch and this nvcc accept."""
        known = self.torch and self.torch.known_arches
        of_torch = [Target(int(name)) for name in known or () if name.isdigit()]
        toolkit = self.toolkit or self.default_toolkit
        of_nvcc = toolkit.base_targets if toolkit else []
        return sorted(set(of_torch or of_nvcc) & set(of_nvcc or of_torch))

    def _why_torch_raises(self) -> str:
        given, known = os.environ.get(ARCH_LIST, ""), self.torch and self.torch.known_arches
        if given in ("", "native"):
            if not self._visible_gpus:
                return "no GPU is visible"
            # Since 1.7.1 torch itself lowers a GPU that it does not know.
            raises = known and self.torch and self.torch.version < (1, 7, 1)
            unknown = raises and any(t.name not in (known or ()) for t in self._visible_gpus)
            return "torch does not know this GPU" if unknown else ""
        try:
            names = {target.name for target in cuda_targets(parse_arch(given))}
        except PolicyError:
            names = {given}
        entry = r"(\d+\.\d[af]?(\+PTX)?|[A-Z][a-z]+(\+Te[a-z]+)?)"
        well_formed = re.fullmatch(rf"{entry}([; ]{entry})*", given)
        return "" if well_formed and names <= (known or names) else f"torch rejects {given!r}"

    def _compilers(self) -> Iterator[Variable]:
        """Set CC and CXX if needed: torch's setuptools code rejects a compiler that nvcc would."""
        default, host = self.requirements.host, self.host
        if host and host is not default and not self.policy.cxx:
            fault = "too new for nvcc" if default and too_new(default, self.toolkit) else "unusable"
            why = f"{host}; the default compiler is {fault}"
            yield Variable("CXX", host.path, why)
            yield Variable("CC", _c_compiler_beside(host), why)


def absent_gpus(machine: Machine, policy: Policy) -> tuple[Gpu, ...]:
    """Return the named GPUs if setup.py must be told about them, since it would see others."""
    visible = {gpu.capability for gpu in machine.driver.visible_gpus}
    has_cuda = machine.torch and machine.torch.cuda
    return policy.gpus if has_cuda and visible != {gpu.capability for gpu in policy.gpus} else ()


def _msvc_variables(host: Msvc) -> Iterator[Variable]:
    for name, value in host.variables.items():
        why = f"{host}, with the variables from its vcvarsall.bat" * (name == "VCTOOLSVERSION")
        yield Variable(name, value, why)
    # Without it setuptools looks for a toolset itself, and torch refuses to build.
    yield from _unless_set("DISTUTILS_USE_SDK", "1", "")


def _unless_set(name: str, value: str, why: str) -> Iterator[Variable]:
    if not os.environ.get(name):
        yield Variable(name, value, why)


def _c_compiler_beside(compiler: Compiler) -> str:
    directory, name = os.path.split(compiler.path)
    path = os.path.join(directory, name.replace("clang++", "clang").replace("g++", "gcc"))
    return path if os.path.isfile(path) else compiler.path
