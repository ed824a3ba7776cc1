"""Building a package's wheel again, with the options and GPU targets that it had."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Callable, ContextManager, NamedTuple

from ninjafix.builds.ninja import FailedStep
from ninjafix.machine.binaries import read_binary
from ninjafix.machine.machine import Machine
from ninjafix.machine.releases import release_of
from ninjafix.model.errors import UnfitError
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.targets import Target, format_capability, sorted_targets
from ninjafix.packages.build_record import record_of
from ninjafix.packages.candidates import Candidate
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer import Installer, Wanted
from ninjafix.packages.relocate import drop_prefix
from ninjafix.packages.replay import config_settings, shown_setting, variables_to_replay
from ninjafix.packages.source_tree import SourceCopy
from ninjafix.repair import build_output
from ninjafix.repair.environment import Environment
from ninjafix.system.wrappers import FORCE_BUILD
from ninjafix.toolchain.choose import choose_toolchain

_ARCH_LIST = "TORCH_CUDA_ARCH_LIST"


class Intercepted(NamedTuple):
    variables: dict[str, str]  # under which builds are repaired as they start
    problems: list[Finding]  # of those that could not be; filled when the block ends


Intercept = Callable[[Policy], ContextManager[Intercepted]]


class BuildFailed(UnfitError):
    def __init__(self, causes: list[Finding]) -> None:
        super().__init__(f"the build failed. {causes[0].evidence or causes[0].message}")
        self.causes = causes


class SourceBuild:
    def __init__(
        self,
        environment: Environment,
        package: Distribution,
        installer: Installer,
        intercept: Intercept,
    ) -> None:
        self.machine = environment.machine
        self.policy = environment.policy
        self.package = package
        self.installer = installer
        self.intercept = intercept
        self._old_targets = compiled_modules(package)

    def build(self, candidate: Candidate) -> Distribution:
        policy = record_of(self.package).flags.then(self.policy)._replace(gpu=self._gpus())
        wheel = self._build(candidate, policy)
        lost = sorted_targets(t for targets in self.lost_targets(wheel).values() for t in targets)
        if lost:  # its setup.py chooses targets in its own way, so they are added to the commands
            wheel = self._build(candidate, policy._replace(add_targets=tuple(map(str, lost))))
        return wheel

    def lost_targets(self, wheel: Distribution) -> dict[str, list[Target]]:
        """For each compiled module, return the targets that it should still have and has not."""
        lost = {
            module: [t for t in self._to_keep(self._old_targets.get(module, ())) if t not in new]
            for module, new in compiled_modules(wheel).items()
        }
        return {module: targets for module, targets in lost.items() if targets}

    def _gpus(self) -> tuple[str, ...]:
        """With no GPU to look at, they are those that the old binaries were built for."""
        if self.policy.gpu:
            return self.policy.gpu
        torch = self.machine.torch
        old = (t.capability for targets in self._old_targets.values() for t in targets)
        usable = [each for each in old if torch and torch.cuda and torch.runs_on(each)]
        visible = [gpu.capability for gpu in self.machine.gpus(self.policy)]
        return tuple(map(format_capability, sorted(set(visible or usable))))

    def _to_keep(self, targets: tuple[Target, ...]) -> list[Target]:
        torch = self.machine.torch
        policy = self.policy
        is_chosen = policy.arch or (policy.fast and self.machine.gpus(policy))
        if is_chosen or not (targets and torch and torch.cuda):
            return []
        wanted = [t for t in targets if t.kind == "sm" or (t.is_ptx and not policy.no_ptx)]
        toolkit = choose_toolchain(self.machine, policy).toolkit
        if toolkit:
            return list(filter(toolkit.accepts, wanted))
        release = release_of(torch.cuda)  # such a toolkit will be downloaded
        return [target for target in wanted if release and target.name in release.targets]

    def _arch_list(self, given: str) -> str:
        """Targets for one GPU alone, like 90a, belong to single files. setup.py adds those."""
        known = self.machine.torch and self.machine.torch.known_arches
        old = sorted_targets(t for targets in self._old_targets.values() for t in targets)
        entries = [
            format_capability(target.capability) + ("+PTX" if target.is_ptx else "")
            for target in self._to_keep(old)
            if not target.suffix and (not known or target.name in known)
        ]
        entries += given.replace("native", "").replace(";", " ").split()
        return ";".join(each for each in dict.fromkeys(entries) if f"{each}+PTX" not in entries)

    def _build(self, candidate: Candidate, policy: Policy) -> Distribution:
        folder = self.installer.scratch.new_folder()
        wanted = candidate.wanted
        if not wanted:
            assert candidate.folder
            wanted = Wanted(str(SourceCopy(candidate.folder, folder).project))
        settings = [f"--config-settings={each}" for each in config_settings(self.package)]
        if settings and not self.installer.using.uv:
            settings.append("--use-pep517")  # before 24.0, pip would drop them for a bare setup.py
        where = wanted.where._replace(arguments=(*wanted.where.arguments, *settings))
        wanted = wanted._replace(where=where)

        def variables_under(session: dict[str, str]) -> dict[str, str]:
            variables = {**variables_to_replay(self.package), **session}
            arch_list = self._arch_list(variables.get(_ARCH_LIST, os.environ.get(_ARCH_LIST, "")))
            return {**variables, _ARCH_LIST: arch_list} if arch_list else variables

        session = self.intercept(policy)
        installer = self.installer
        try:
            return build_wheel(wanted, folder, session, installer, self.machine, variables_under)
        finally:
            for each in config_settings(self.package):
                installer.log = installer.log.replace(each, shown_setting(each))


def build_wheel(
    wanted: Wanted,
    folder: Path,
    session: ContextManager[Intercepted],
    installer: Installer,
    machine: Machine,
    variables_under: Callable[[dict[str, str]], dict[str, str]] = dict,
) -> Distribution:
    """`folder` holds the copy of the source, if there is one, and is deleted."""
    with session as intercepted:
        variables = {**variables_under(intercepted.variables), FORCE_BUILD: "1"}
        wheel, output = installer.build(wanted, variables)
    shutil.rmtree(folder, ignore_errors=True)
    machine.look_again()  # a toolkit may have been downloaded
    if not wheel:
        failures = [FailedStep("", output.text)]
        causes = intercepted.problems or build_output.causes(
            failures, [], lambda: machine.host(machine.torch)
        )
        raise BuildFailed([_without(str(folder), cause) for cause in causes[:1]])
    drop_prefix(wheel, folder)
    return wheel


def _without(prefix: str, finding: Finding) -> Finding:
    message, evidence = (text.replace(prefix, "") for text in (finding.message, finding.evidence))
    return finding._replace(message=message, evidence=evidence)


def compiled_modules(package: Distribution) -> dict[str, tuple[Target, ...]]:
    """Return the GPU targets of each compiled file, by its place among the package's modules."""
    found: dict[str, tuple[Target, ...]] = {}
    for path in package.binaries:
        binary = read_binary(path)
        name = package.module_name(path)
        targets = binary.targets if binary else ()
        if name:
            found[name] = sorted_targets([*found.get(name, ()), *targets])
    return found
