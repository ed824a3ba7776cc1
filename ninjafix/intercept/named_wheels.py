"""Before an installer starts: wheels for the names that its index lacks, or has for a stranger."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Sequence

from ninjafix.intercept.command_steps import inner_command, operands, tool_of
from ninjafix.intercept.install_kind import is_installer
from ninjafix.intercept.install_options import install_request
from ninjafix.intercept.session import Session
from ninjafix.intercept.settings import RunOptions
from ninjafix.intercept.torch_pin import as_list_entry
from ninjafix.intercept.users_installer import publishers_under, rules_under
from ninjafix.intercept.wheel_options import check_options
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import DownloadError, UnfitError
from ninjafix.model.host import Argv
from ninjafix.packages.distribution import Distribution, installed
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.installer import Index, Installer, Wanted
from ninjafix.packages.installer_rules import InstallerRules
from ninjafix.packages.published import Publishers, Search
from ninjafix.packages.recipes import NOTHING, SOURCE, STRANGER, WHEELS, Recipe, recipe_named
from ninjafix.packages.requirements import allows, parse_requirements
from ninjafix.repair.environment import Environment
from ninjafix.repair.wheel_proof import prove_published
from ninjafix.system.scratch import scratch_space

if TYPE_CHECKING:
    from packaging.requirements import Requirement
    from packaging.version import Version

_NO_PACKAGES = ("pip", "install", "wheel", "download", "add", "sync")  # but subcommands
_OWN_INDEX = {"--index-url", "--extra-index-url", "--find-links", "--index", "--default-index"}


class NamedWheels:
    def __init__(
        self, session: Session, command: Sequence[str], folder: str, notify: Callable[[str], None]
    ) -> None:
        self.session = session
        self.options = session.options
        self.machine = session.machine
        self.request = install_request(command)
        self.folder = Path(folder, "named")
        self.notify = notify
        self.strangers: list[Recipe] = []  # that the command would fetch
        self._pins: list[str] = []
        words = inner_command(command)
        is_pip_like = tool_of(words[0]) == "pip" or operands(words)[:1] == ["pip"]
        self._takes_options = is_pip_like and "sync" not in operands(words)[:2]
        if is_installer(command):
            self._look()

    @property
    def arguments(self) -> Argv:
        """With these, the installer takes the wheels that were found."""
        if not self._pins:
            return ()
        pins = self.folder / "pins.txt"
        pins.write_text("\n".join(self._pins))
        links = [as_list_entry(self.folder)]
        if self.options.uv and "--find-links" not in self.options.index_options:
            links += filter(None, os.environ.get("UV_FIND_LINKS", "").split(","))  # or it is hidden
        return *(f"--find-links={each}" for each in links), "--constraint", as_list_entry(pins)

    def _look(self) -> None:
        named = [each for each in self._parsed(self.request.requirements) if self._is_sought(each)]
        if not named:
            return
        environment = Environment(self.machine, self.session.policy)
        places = self.options.wheels.places
        with scratch_space() as scratch:
            publishers = publishers_under(self.options, places, self.machine, scratch, self.notify)
            for name in dict.fromkeys(each.name for each in named):
                if _is_satisfied(name, self.request, self.machine, self.options):
                    continue
                if self._may_take_wheels and self._find(name, publishers, environment):
                    continue
                if _is_strangers(name, self.options, publishers.rules):
                    self.strangers.append(recipe_named(name))

    def _parsed(self, lines: list[str]) -> list[Requirement]:
        return parse_requirements((line.partition(" --")[0] for line in lines), self.machine.python)

    def _is_sought(self, requirement: Requirement) -> bool:
        if requirement.url or requirement.name in _NO_PACKAGES:
            return False
        return bool(self.options.wheels.places) or _is_absent(recipe_named(requirement.name))

    @property
    def _may_take_wheels(self) -> bool:
        """Not where the user has chosen the files, how they are built, or another torch."""
        torch = self.machine.torch
        policy = self.session.policy
        if not (torch and self._takes_options) or self.options.wheels.has_hashes:
            return False
        if (
            policy.add_flag
            or policy.remove_flag
            or "--config-settings" in self.request.index_options
        ):
            return False
        return not self.request.asks_for_another("torch", torch.release, self.machine.python)

    def _is_on_own_index(self, requirement: Requirement, installer: Installer) -> bool:
        """What the user's own index has under the name may be their fork."""
        options = self.options.index_options
        if _OWN_INDEX.isdisjoint(options) and recipe_named(requirement.name).pypi != NOTHING:
            return False
        wanted = Wanted(f"{requirement.name}{requirement.specifier}", Index(arguments=(*options,)))
        with contextlib.suppress(DownloadError):  # the installer will report that
            return bool(installer.wheel(wanted) or installer.source(wanted))
        return True

    def _find(self, name: str, publishers: Publishers, environment: Environment) -> bool:
        given = self._parsed(self.request.requirements + self.request.constraints)
        limits = [each for each in given if each.name == name]
        is_absent = _is_absent(recipe_named(name))

        def accepts(version: Version) -> bool:
            return all(_allows_public(each, str(version)) for each in limits)

        def prove(wheel: Distribution) -> None:
            if wheel.key != name or not all(allows(each, wheel.version) for each in limits):
                raise UnfitError(f"it holds {wheel}.")
            check_options(wheel, self.session.policy)
            prove_published(environment, wheel, needs_gpu_code=False)

        asks_makers = is_absent and not self._is_on_own_index(limits[0], publishers.rules.installer)
        search = Search(name, accepts=accepts, asks_makers=asks_makers, only_labelled=not is_absent)
        wheel = publishers.first(search, prove)
        if wheel:
            self.notify(f"{name}: {wheel.taken}")
            self.folder.mkdir(exist_ok=True)
            shutil.move(str(wheel.file), self.folder)
            self._pins.append(f"{name}=={wheel.file.name.split('-')[1]}")
        return bool(wheel)


def stranger_in(request: InstallRequest, machine: Machine, options: RunOptions) -> Recipe | None:
    """For a pip that is not the user's command itself."""
    lines = (line.partition(" --")[0] for line in request.requirements)
    names = [each.name for each in parse_requirements(lines, machine.python) if not each.url]
    names = [name for name in names if recipe_named(name).pypi == STRANGER]
    if not names:
        return None
    options = options._replace(index_options=request.index_options)
    wanted = (name for name in names if not _is_satisfied(name, request, machine, options))
    with scratch_space() as scratch:
        rules = rules_under(options, machine.python, scratch)
        return next((recipe_named(n) for n in wanted if _is_strangers(n, options, rules)), None)


def _is_satisfied(
    name: str, request: InstallRequest, machine: Machine, options: RunOptions
) -> bool:
    package = next((each for each in installed(machine.python.paths) if each.key == name), None)
    if not package or request.target or request.prefix or options.builds_wheel:
        return False
    return not request.asks_for_another(name, package.version, machine.python)


def _is_strangers(name: str, options: RunOptions, rules: InstallerRules) -> bool:
    has_own_index = _OWN_INDEX.intersection(options.index_options)
    return recipe_named(name).pypi == STRANGER and not (has_own_index or rules.is_offline)


def _is_absent(recipe: Recipe) -> bool:
    """Whether PyPI has no source of it, in whose place the hook could put a wheel."""
    return recipe.pypi not in (SOURCE, WHEELS) or (recipe.pypi == WHEELS and bool(recipe.wheels))


def _allows_public(requirement: Requirement, version: str) -> bool:
    """The label of a pin is compared once the wheel is at hand."""
    public = re.sub(r"\+[\w.]+", "", str(requirement.specifier))
    return allows(type(requirement)(requirement.name + public), version)
