"""After an install under `run`: proving what is new, and rebuilding what came from a cache."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Callable, Sequence

from ninjafix.failures import stale_binary
from ninjafix.intercept.install_kind import is_installer
from ninjafix.intercept.install_options import install_request, wheel_folders
from ninjafix.intercept.installs import Before, named_for
from ninjafix.intercept.reporting import Events
from ninjafix.intercept.session import Session
from ninjafix.intercept.users_installer import installer_under
from ninjafix.machine.machine import Machine
from ninjafix.model.advice import render
from ninjafix.model.errors import NinjafixError, describe
from ninjafix.model.remedies import PipInstall
from ninjafix.packages.candidates import Limits
from ninjafix.packages.distribution import Distribution, canonical_name, installed
from ninjafix.packages.installer import Index
from ninjafix.packages.lock_files import lock_for
from ninjafix.packages.origin import Origin, origin_of, source_arguments, torch_index
from ninjafix.packages.recipes import recipe_named
from ninjafix.packages.site import site_for
from ninjafix.repair.environment import Environment
from ninjafix.repair.request import PackageReport, Request
from ninjafix.system.scratch import scratch_space
from ninjafix.system.wrappers import STARTED
from ninjafix.workflows.check_packages import check_package, is_replaceable
from ninjafix.workflows.fix_packages import carry_out, new_search
from ninjafix.workflows.prove_install import AGAIN, Checkout, prove_package, prove_wheel

_FROM_CACHE = "It came from a cache and did not fit, so it was replaced."
_FROM_INDEX = "The index's wheel did not fit, so another of the same version took its place."


def way_back(before: Before) -> str:
    """A first pass changes torch, where the command alone would have failed before that."""
    machine = Machine(before.python)
    now = {each.key: each.version for each in installed(machine.python.paths)}
    lost = {name: old for name, old in before.versions.items() if now.get(name) != old}
    if "torch" not in lost:
        return ""
    arguments = ["--no-deps", *(f"{name}=={version}" for name, version in lost.items())]
    if torch_index(lost["torch"]):
        arguments += ["--extra-index-url", torch_index(lost["torch"])]
    text = f"torch {lost['torch']} was replaced before the command failed. To go back:"
    return str(render(PipInstall(text, tuple(arguments)), machine.host(machine.torch)))


class Install:
    """What the command has done to one environment. `folder` is the one for events."""

    def __init__(
        self, session: Session, command: Sequence[str], folder: str, before: Before
    ) -> None:
        self.session = session
        self.command = command
        self.request = install_request(command)
        self.before = before
        self.folder = folder
        self._started = Path(folder, STARTED).stat().st_mtime_ns

    def prove(self, events: Events, notify: Callable[[str], None]) -> list[PackageReport]:
        policy = self.session.policy
        machine = Machine(self.before.python, policy)
        environment = Environment(machine, policy, self.before.other_sites())
        projects = {f: p for f, p in events.projects.items() if p.prefix == machine.python.prefix}
        names = {folder: canonical_name(facts.name) for folder, facts in projects.items()}
        builds_cuda = {names[folder]: facts.builds_cuda for folder, facts in projects.items()}
        compiled = {names.get(folder) for folder, _ in events.reports}
        torch = environment.find("torch")
        is_torch_new = bool(torch and not self.before.has(torch))
        reports = []
        for package in environment.packages:
            if self.before.has(package):
                reports += self._left_behind(environment, package, is_torch_new, notify)
                continue
            is_new_binary = package.key in builds_cuda and package.binaries
            is_expected = is_new_binary or builds_cuda.get(package.key)
            if is_expected or environment.context(package).is_relevant:
                report = prove_package(environment, package, builds_cuda.get(package.key))
                if package.key not in compiled and self._may_be_cached(package, report):
                    report = self._rebuild(environment, package, report, notify)
                reports.append(report)
        proved = {canonical_name(report.name) for report in reports}
        for folder, facts in projects.items():
            if facts.in_place and names[folder] not in proved and os.path.isdir(folder):
                package = Checkout(Path(folder), names[folder])
                reports.append(prove_package(environment, package, facts.builds_cuda, AGAIN))
        for wheel in self._new_wheels(events, machine):
            name = canonical_name(wheel.name.partition("-")[0])
            if name in builds_cuda or "-linux_" in wheel.name:
                reports.append(prove_wheel(environment, wheel, builds_cuda.get(name)))
        return reports

    def _left_behind(
        self,
        environment: Environment,
        package: Distribution,
        is_torch_new: bool,
        notify: Callable[[str], None],
    ) -> list[PackageReport]:
        """For one that the command has left alone. It counts only if the command asks for it."""
        python = environment.machine.python
        is_named = package.key in named_for(self.folder, python)
        if not (is_named or is_torch_new) or not environment.context(package).is_relevant:
            return []
        report = check_package(environment, package)
        stale = [f for f in report.findings if f.code == stale_binary.CODE and not f.advisory]
        if stale and (is_named or lock_for(package.name, python.prefix)):
            return [report]
        for finding in stale[:1]:
            notify(f"torch has changed, and {package} no longer works. {finding.fix}")
        return []

    def _new_wheels(self, events: Events, machine: Machine) -> list[Path]:
        is_commands = machine.python.prefix == self.session.machine.python.prefix
        if not (is_commands and self.session.options.builds_wheel):
            return []
        folders = wheel_folders(self.command, events.projects)
        wheels = {path.resolve() for folder in folders for path in Path(folder).glob("*.whl")}
        return sorted(wheel for wheel in wheels if wheel.stat().st_ctime_ns >= self._started)

    def _may_be_cached(self, package: Distribution, report: PackageReport) -> bool:
        """It is rebuilt only if the command tells all that it allows."""
        is_known = is_installer(self.command) and self.request.is_complete
        is_built_here = package.binaries and source_arguments(package) and not package.is_published
        is_known = is_known and not self.request.prefix
        has_publishers = self.session.options.wheels.places or recipe_named(package.name).wheels
        has_others = has_publishers and origin_of(package) is Origin.INDEX
        return bool(is_known and (is_built_here or has_others) and is_replaceable(report))

    def _rebuild(
        self,
        environment: Environment,
        package: Distribution,
        report: PackageReport,
        notify: Callable[[str], None],
    ) -> PackageReport:
        options = self.session.options
        python = environment.machine.python
        request = Request(self.session.policy, notify=notify)
        index = Index(arguments=tuple(options.index_options))
        hashes = self.request.hashes_of(package.key)
        limits = Limits(index, hashes, options.download, self.request.pylocks)
        try:
            with scratch_space() as scratch:
                site = package.root if self.request.target else site_for(package, python)
                installer = installer_under(options, python, scratch)
                search = new_search(environment, package, site, installer, options, request)
                done = carry_out(search, report, request, limits)
        except (NinjafixError, OSError) as error:
            return replace(report, notes=[describe(error)])
        if done.action == "replaced":
            return replace(done, notes=[_FROM_INDEX if package.is_published else _FROM_CACHE])
        return done if search.passed_over else report
