"""The installed distributions, each with all that the rules need to examine it."""

from __future__ import annotations

from itertools import chain
from typing import Sequence

from ninjafix.failures.common.package_context import PackageContext
from ninjafix.machine.installers import installers_for
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import PackageError
from ninjafix.model.host import Installers
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Remedy
from ninjafix.packages.distribution import Distribution, canonical_name, installed
from ninjafix.packages.installer import working_installer
from ninjafix.system.cache import cached_on_disk, clear_caches


class Environment:
    """The installed distributions of the user's Python, as they are now."""

    def __init__(self, machine: Machine, policy: Policy, first: Sequence[str] = ()) -> None:
        clear_caches()  # they may describe files that have since been replaced
        self.machine = machine
        self.policy = policy
        self.packages = installed([*first, *machine.python.paths])  # `first` are more folders

    def find(self, name: str) -> Distribution | None:
        """Find a distribution by its own name, or else by the name of one of its modules."""
        same = (each for each in self.packages if each.key == canonical_name(name))
        return next(chain(same, (each for each in self.packages if each.has_name(name))), None)

    def require(self, name: str) -> Distribution:
        """Like `find`, for a name that must be installed."""
        package = self.find(name)
        if package:
            return package
        import difflib

        near = difflib.get_close_matches(name, [each.name for each in self.packages], 1)
        tip = f"Did you mean {near[0]}?" if near else "For another environment, give --python."
        raise PackageError(f"{name} is not installed for {self.machine.python.executable}", tip)

    def select(self, names: Sequence[str] = ()) -> list[Distribution]:
        """Return the named ones; with no names, all that have or need a torch extension."""
        if names:
            return list(dict.fromkeys(map(self.require, names)))
        return [each for each in self.packages if self._is_relevant(each)]

    def _is_relevant(self, package: Distribution) -> bool:
        """Most of an environment is not, and a large package takes long to show that."""
        if not package.is_large:
            return self.context(package).is_relevant
        record = package.info / "RECORD"
        return cached_on_disk("relevant", [record], lambda: self.context(package).is_relevant)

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
            remedy,
            [*self.packages, *more],
            self.policy.amd_gpus,
            known,
            bool(self.policy.gpus),
        )

    def installer_of(self, package: Distribution) -> Installers:
        python = self.machine.python
        return working_installer(installers_for(python.executable), python, package.installer)
