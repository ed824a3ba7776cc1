"""The one choice of toolkits, host compilers and targets, for the rules, `doctor` and `run`."""

from __future__ import annotations

from typing import Callable, Iterable, NamedTuple

from ninjafix.machine.compilers import Compiler
from ninjafix.machine.machine import Machine, nvcc_path
from ninjafix.machine.toolkits import Toolkit, torch_cuda_home
from ninjafix.machine.torch import Torch
from ninjafix.model.gpus import Gpu
from ninjafix.model.policy import Policy
from ninjafix.model.targets import Target, picked_by_driver, sorted_targets

ToolkitFilter = Callable[[Toolkit], bool]


class ToolchainRequirements(NamedTuple):
    machine: Machine
    torch: Torch | None
    gpus: tuple[Gpu, ...]
    min_std: int = 0
    targets: tuple[Target, ...] = ()  # requested by the user
    # Preferences: a toolkit that meets them needs fewer other changes to the build.
    std: int = 0
    current_targets: tuple[Target, ...] = ()
    host: Compiler | None = None
    named: Toolkit | None = None  # by the user

    def why_unfit(self, toolkit: Toolkit) -> str:
        """Return the reason that a toolkit cannot be used, or "" if it can."""
        if toolkit.defect or not toolkit.version:
            return toolkit.defect or "its version cannot be read"
        if self.mismatches(toolkit):
            return "its CUDA major version differs from torch's"
        if toolkit.max_std and toolkit.max_std < self.min_std:
            return f"it does not support C++{self.min_std}"
        missing = [str(target) for target in self.targets if not toolkit.accepts(target)]
        missing += [str(gpu) for gpu in self.gpus if not self.targets_for(gpu, toolkit)]
        return f"it cannot compile for {missing[0]}" if missing else ""

    def mismatches(self, toolkit: Toolkit) -> bool:
        cuda = self.torch and self.torch.cuda
        return bool(cuda and toolkit.version and toolkit.version[0] != cuda[0])

    def targets_for(self, gpu: Gpu, toolkit: Toolkit) -> tuple[Target, ...]:
        """Return the GPU's own target, or else the newest older one and PTX that it can run."""
        own = Target(gpu.capability)
        if toolkit.accepts(own):
            return (own,)
        older = [target for target in toolkit.base_targets if target < own]
        code = [target for target in older if target.runs_on(gpu.capability)]
        ptx = [target.ptx for target in older if self.machine.loads_ptx(gpu, toolkit)]
        return (*(code[-1:] or older[-1:]), *ptx[-1:]) if code or ptx else ()

    def supports_gpus(self, toolkit: Toolkit) -> bool:
        return all(toolkit.accepts(Target(gpu.capability)) for gpu in self.gpus)

    def best_toolkit(
        self, accept: ToolkitFilter = lambda toolkit: True, preferred: Toolkit | None = None
    ) -> Toolkit | None:
        def rank(toolkit: Toolkit) -> tuple[object, ...]:
            return (
                bool(toolkit.include_dir),
                bool(self.best_host(toolkit)),
                self.supports_gpus(toolkit),
                (toolkit.max_std or self.std) >= self.std,
                toolkit is preferred,
                bool(self.host and self.host_fits(self.host, toolkit)),
                sum(map(toolkit.accepts, self.current_targets)),
            )

        toolkits = [*filter(None, [preferred]), *self.machine.toolkits(self.torch)]
        usable = (
            toolkit for toolkit in toolkits if accept(toolkit) and not self.why_unfit(toolkit)
        )
        return max(usable, key=rank, default=None)

    def host_fits(self, host: Compiler, toolkit: Toolkit | None) -> bool:
        accepted = toolkit.msvc_versions if toolkit and host.kind == "msvc" else ()
        if accepted and host.version and host.version[0] not in accepted:
            return False
        return not (too_new(host, toolkit) or self.too_old(host) or host.is_incomplete)

    def too_old(self, host: Compiler) -> bool:
        oldest = self.torch.min_gcc if self.torch and host.kind == "gcc" else 0
        return bool(host.version) and (host.version[0] < oldest or not host.accepts_std(self.std))

    def best_host(
        self, toolkit: Toolkit | None, accept: Callable[[Compiler], bool] = lambda host: True
    ) -> Compiler | None:
        """Return the newest usable compiler, if possible no newer than the system's libstdc++."""
        system = self.machine.compiler("/usr/bin/g++")

        def rank(host: Compiler) -> tuple[object, ...]:
            excess = max(0, host.version[0] - system.version[0]) if system and system.version else 0
            return host.kind == "gcc", -excess, host.version

        hosts = [h for h in self.machine.compilers if h.version and self.host_fits(h, toolkit)]
        return max(filter(accept, hosts), key=rank, default=None)


class Toolchain(NamedTuple):
    requirements: ToolchainRequirements
    toolkit: Toolkit | None
    host: Compiler | None
    default_toolkit: Toolkit | None  # the one that torch would use by itself

    def targets_for_torch(self, torch: Torch) -> tuple[Target, ...]:
        """Return the targets nearest to the wanted ones that both torch and nvcc accept.

        With no GPU or target known, those that torch itself was built for are wanted.
        """
        of_torch = [Target(int(name)) for name in torch.known_arches or () if name.isdigit()]
        toolkit = self.toolkit or self.default_toolkit
        of_nvcc = toolkit.base_targets if toolkit else []
        usable = sorted(set(of_torch or of_nvcc) & set(of_nvcc or of_torch))
        if not usable:
            return ()
        needs = self.requirements
        wanted = [Target(each.capability) for each in needs.targets or needs.gpus]
        wanted = wanted or [target for target in torch.targets if target in usable] or usable[:1]
        return sorted_targets(max((t for t in usable if t <= w), default=usable[0]) for w in wanted)


def named_targets(policy: Policy) -> tuple[Target, ...]:
    """Return one plain target for each that the user named, or else for each named GPU."""
    return sorted_targets(Target(each.capability) for each in policy.targets or policy.gpus)


def targets_among(wanted: Iterable[Target], allowed: Iterable[int]) -> tuple[Target, ...]:
    """Return the allowed targets that these GPUs would run. With none listed, all are allowed."""
    offered = list(map(Target, allowed))
    picked = (picked_by_driver(offered or [Target(t.capability)], t.capability) for t in wanted)
    return sorted_targets(filter(None, picked))


def choose_toolchain(machine: Machine, policy: Policy, exact: bool = False) -> Toolchain:
    """Choose for the environment's torch, before any build is known. Usable defaults are kept.

    With `exact`, a toolkit of torch's own minor version is preferred to all others.
    """
    torch = machine.torch
    host = machine.default_compiler
    home = torch_cuda_home()
    std = policy.std or (torch.min_std if torch else 0)
    default = machine.toolkit(f"{home}/bin/nvcc") if home else None
    named = machine.toolkit(nvcc_path(policy.nvcc)) if policy.nvcc else None
    gpus = machine.gpus(policy)
    needs = ToolchainRequirements(machine, torch, gpus, std, policy.targets, std, (), host, named)
    preferred = next((t for t in machine.toolkits() if default and t.root == default.root), None)
    same = exact and torch and needs.best_toolkit(lambda t: t.version == torch.cuda, preferred)
    toolkit = named or same or needs.best_toolkit(preferred=preferred)
    toolkit = None if torch and not torch.cuda else toolkit
    if not (host and needs.host_fits(host, toolkit)):
        host = needs.best_host(toolkit)
    return Toolchain(needs, toolkit, host, default)


def too_new(host: Compiler, toolkit: Toolkit | None) -> bool:
    newest = toolkit and toolkit.newest_host(host.kind)
    rejects_it = toolkit and toolkit.version and toolkit.version < host.oldest_cuda
    return bool(rejects_it or (newest and host.version and host.version[0] > newest))
