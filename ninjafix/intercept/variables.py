"""Chooses the environment variables for a build's toolkit, compilers and jobs."""

from __future__ import annotations

import os
from typing import Iterator, NamedTuple

from ninjafix.intercept.install_kind import MAKE
from ninjafix.intercept.settings import RunOptions
from ninjafix.machine.compilers import Compiler
from ninjafix.machine.machine import Machine, nvcc_path
from ninjafix.machine.msvc import Msvc
from ninjafix.machine.toolkits import Toolkit, torch_cuda_home
from ninjafix.model.errors import PolicyError
from ninjafix.model.gpus import Gpu, multiprocessors_of
from ninjafix.model.policy import Policy
from ninjafix.packages.recipes import Recipe, recipes
from ninjafix.system.resources import has_jobserver, jobs_if_memory_is_short, ninja_jobs
from ninjafix.system.shell import quote
from ninjafix.toolchain.choose import choose_toolchain, too_new

_CHOSEN_JOBS = "NINJAFIX_MAX_JOBS"  # tells the MAX_JOBS that `run` set from the user's


class Variable(NamedTuple):
    name: str
    value: str
    why: str  # if empty, it is not announced
    is_news: bool = False  # the user would not expect it, so an install tells of it too

    def __str__(self) -> str:
        return f"{self.name}={quote(self.value)} ({self.why})"


class VariableChooser:
    """For an install, all useful variables are set. Otherwise only those torch fails without."""

    def __init__(self, machine: Machine, policy: Policy, options: RunOptions, exact: bool) -> None:
        self.machine = machine
        self.policy = policy
        self.install = options.install
        # The GPUs that the whole command is told of.
        self.pretended = absent_gpus(machine, policy) if options.prebuild else ()
        if options.prebuild and not machine.torch:  # the command may start another Python
            self.pretended = policy.gpus
        self.torch = machine.torch
        self.exact = exact or any(
            recipe.jit and recipe.exact_toolkit and recipe.is_installed(machine.python.paths)
            for recipe in recipes()
        )
        self.toolchain = choose_toolchain(machine, policy, self.exact)
        self.requirements, self.toolkit, self.host, self.default_toolkit = self.toolchain
        self.home = torch_cuda_home()
        if policy.nvcc and not self.requirements.named:
            raise PolicyError(f"nvcc: {nvcc_path(policy.nvcc)} does not exist")

    def variables(self) -> Iterator[Variable]:
        if self.toolkit and self.torch:
            yield from self._cuda_home(self.toolkit)
        # torch runs the default compiler even before a JIT build.
        if isinstance(self.host, Msvc):
            yield from _msvc_variables(self.host)
        elif self.install or not self.requirements.host:
            yield from self._compilers()
        is_blind = not self.machine.driver.visible_gpus
        if self.install and self.toolkit and self.policy.gpus and is_blind:
            yield from unless_set(
                "FORCE_CUDA", "1", "otherwise many packages build for the CPU only"
            )
        if self.install:  # CMake 4 refuses a project that allows an older one than this
            yield from unless_set("CMAKE_POLICY_VERSION_MINIMUM", "3.5", "")
        # MAX_JOBS becomes ninja's -j, which would turn off the jobserver of make.
        if self.install != MAKE and not has_jobserver() and not os.environ.get("MAX_JOBS"):
            for jobs in self._jobs():
                yield jobs
                if self.install:
                    yield Variable(_CHOSEN_JOBS, jobs.value, "")

    def _jobs(self) -> Iterator[Variable]:
        jobs = jobs_if_memory_is_short()
        if jobs:
            yield Variable("MAX_JOBS", str(jobs), "more compilers would not fit in memory")
        elif self.install:  # some packages choose fewer if it is unset
            yield Variable("MAX_JOBS", str(ninja_jobs()), "")

    def _cuda_home(self, toolkit: Toolkit) -> Iterator[Variable]:
        if self.home is None:
            yield Variable("CUDA_HOME", toolkit.root, f"{toolkit}; torch finds no toolkit")
        elif (self.install or self.exact) and os.path.realpath(self.home) != os.path.realpath(
            toolkit.root
        ):
            yield Variable("CUDA_HOME", toolkit.root, f"{toolkit}; torch would use {self.home}")

    def _compilers(self) -> Iterator[Variable]:
        """Set CC and CXX if needed: torch's setuptools code rejects a compiler that nvcc would."""
        default = self.requirements.host
        host = self.host
        if host and host is not default and not self.policy.cxx:
            fault = "too new for nvcc" if default and too_new(default, self.toolkit) else "unusable"
            why = f"{host}; the default compiler is {fault}"
            yield Variable("CXX", host.path, why)
            yield Variable("CC", _c_compiler_beside(host), why)


def jobs_for(recipe: Recipe) -> Iterator[Variable]:
    """Lower MAX_JOBS for a package whose compilers need more memory than most."""
    is_users = os.environ.get("MAX_JOBS", "") not in ("", os.environ.get(_CHOSEN_JOBS))
    if recipe.gb_per_job and not (is_users or has_jobserver()):
        jobs = jobs_if_memory_is_short(recipe.gb_per_job)
        if jobs:
            why = f"each compiler of {recipe.name} needs {recipe.gb_per_job} GB"
            yield Variable("MAX_JOBS", str(jobs), why)


def absent_gpus(machine: Machine, policy: Policy) -> tuple[Gpu, ...]:
    """Return the named GPUs if setup.py must be told about them, since it would see others."""
    visible = {gpu.capability for gpu in machine.driver.visible_gpus}
    has_cuda = machine.torch and machine.torch.cuda
    return policy.gpus if has_cuda and visible != {gpu.capability for gpu in policy.gpus} else ()


def described(gpu: Gpu) -> list[object]:
    """Return what the hook tells torch of a GPU."""
    return [gpu.name or str(gpu), *divmod(gpu.capability, 10), multiprocessors_of(gpu.name)]


def _msvc_variables(host: Msvc) -> Iterator[Variable]:
    why = f"{host}, with the variables from its vcvarsall.bat"
    for name, value in host.variables.items():
        yield Variable(name, value, why if name == "VCTOOLSVERSION" else "")
    # Without it setuptools looks for a toolset itself, and torch refuses to build.
    yield from unless_set("DISTUTILS_USE_SDK", "1", "")


def unless_set(name: str, value: str, why: str) -> Iterator[Variable]:
    if not os.environ.get(name):
        yield Variable(name, value, why)


def _c_compiler_beside(compiler: Compiler) -> str:
    directory, name = os.path.split(compiler.path)
    path = os.path.join(directory, name.replace("clang++", "clang").replace("g++", "gcc"))
    return path if os.path.isfile(path) else compiler.path
