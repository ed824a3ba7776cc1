"""Running the package rules on a distribution, and choosing how it can be repaired."""

from __future__ import annotations

from itertools import chain
from typing import Sequence

from ninjafix.machine.machine import Machine
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Argv, CondaInstall, Installers, Manual, ReinstallPackage, Remedy
from ninjafix.packages.build_record import variables_to_replay
from ninjafix.packages.distribution import Distribution, canonical_name, installed
from ninjafix.packages.installer import working_installer
from ninjafix.packages.origin import Origin, conda_name, origin_of, source_arguments
from ninjafix.packages.same_code import why_edited
from ninjafix.rules.package_context import PackageContext
from ninjafix.rules.packages.extension_absent import RUN_ELSEWHERE
from ninjafix.rules.rule import load_checks
from ninjafix.system.cache import memoize
from ninjafix.toolchain.install import installers_for


class Environment:
    """The installed distributions of the user's Python."""

    def __init__(self, machine: Machine, policy: Policy, first: Sequence[str] = ()) -> None:
        self.machine = machine
        self.policy = policy
        self.packages = installed([*first, *machine.python.paths])  # `first` are more folders

    def find(self, name: str) -> Distribution | None:
        """Find a distribution by its own name, or else by the name of one of its modules."""
        same = (each for each in self.packages if canonical_name(each.name) == canonical_name(name))
        return next(chain(same, (each for each in self.packages if each.has_name(name))), None)

    def context(
        self, package: Distribution, remedy: Remedy | None = None, more: Sequence[Distribution] = ()
    ) -> PackageContext:
        """`more` are distributions that will be installed with it."""
        torch = self.machine.torch
        known = self.machine.gpus(self.policy)
        gpus = tuple(gpu for gpu in known if torch and torch.cuda and torch.runs_on(gpu.capability))
        return PackageContext(
            self.machine,
            package,
            gpus,
            lambda: remedy or self.remedy(package),
            [*self.packages, *more],
            self.policy.amd_gpus,
            known,
            bool(self.policy.gpus),
        )

    def installer_of(self, package: Distribution) -> Installers:
        python = self.machine.python
        return working_installer(installers_for(python.executable), python, package.installer)

    @memoize
    def remedy(self, package: Distribution) -> Remedy:
        python, torch = self.machine.python, self.find("torch")
        owner = conda_name(package, python.prefix)
        if owner:
            text = "conda installed it. Let conda choose a build for this torch:"
            conda_torch = torch and conda_name(torch, python.prefix)
            pin = (
                [f"{conda_torch}=={torch.version.partition('+')[0]}"]
                if torch and conda_torch
                else []
            )
            packages = ("--force-reinstall", owner, *pin)
            return CondaInstall(text, packages, installers_for(python.executable), python.prefix)
        options = self.machine.python_option
        options += ("--gpu", ",".join(self.policy.gpu)) if self.policy.gpu else ()
        source, folder = source_arguments(package), package.project
        if folder and not source:
            text = f"It was installed from {folder}, which no longer holds it. Get that source"
            text += " again, and run this in its folder:"
            return self._by_hand(package, text, ".", options)
        if origin_of(package) is Origin.UNKNOWN:
            text = "Where it came from is not recorded. Run this in the folder with its source:"
            return self._by_hand(package, text, ".", options)
        edited = why_edited(package, folder) if folder and not package.is_editable else ""
        if edited:
            text = f"{edited}, so a rebuild would be other code. To build it as it is now:"
            return self._by_hand(package, text, str(folder), options)
        return ReinstallPackage(package.name, bool(source), options)

    def _by_hand(self, package: Distribution, text: str, folder: str, options: Argv) -> Manual:
        variables = variables_to_replay(package)
        if variables:
            pairs = ", ".join(f"{name}={value}" for name, value in variables.items())
            text = f"Its first build had {pairs}. {text}"
        install = (*self.installer_of(package).pip_install, "--force-reinstall", "--no-deps")
        editable = ("-e",) if package.is_editable else ()
        run = ("ninjafix", "run", "--download", *options, "--")
        return Manual(text, (*run, *install, "--no-build-isolation", *editable, folder))


def examine_package(context: PackageContext) -> list[Finding]:
    if context.torch is None and context.extensions:
        message = f"{context.machine.python.executable} has no torch, and this package needs it."
        return [
            Finding(
                "torch-missing",
                message,
                Manual("Install torch, or name another Python with --python."),
            )
        ]
    found = [
        finding for check in load_checks("ninjafix.rules.packages") for finding in check(context)
    ]
    # Another torch explains most other findings, so it comes first.
    return sorted(found, key=lambda finding: finding.code != "stale-binary")


def stops_it(context: PackageContext, finding: Finding) -> bool:
    """Whether a finding means that a new install does not work."""
    if finding.code == "torch-cannot-run" and not context.has_gpu_code:
        return False
    # `pip install .` always leaves the user in a checkout that hides the package.
    is_about_cwd = finding.code == "extension-absent" and finding.remedy == RUN_ELSEWHERE
    return not (finding.advisory or is_about_cwd)
