"""The job that runs the user's command under `run`. Only a plain installer is ever repeated."""

from __future__ import annotations

import io
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Sequence

from ninjafix import logs
from ninjafix.builds.ninja import Failure
from ninjafix.command.flags import program_name
from ninjafix.intercept import commands
from ninjafix.intercept.cmake import forget_wrappers
from ninjafix.intercept.commands import PACKAGE
from ninjafix.intercept.reporting import Progress, collect, take_messages, take_progress
from ninjafix.intercept.session import Session
from ninjafix.machine.machine import Machine
from ninjafix.model.advice import render
from ninjafix.model.build_requirements import BUILD_REQUIREMENTS
from ninjafix.model.catalogue import CATALOGUE
from ninjafix.model.errors import DownloadError
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import (
    Argv,
    DisableIsolation,
    Manual,
    Rebuild,
    SetVariable,
    SupplyRequirement,
)
from ninjafix.packages.distribution import Distribution, canonical_name
from ninjafix.packages.installer import install_into
from ninjafix.packages.origin import has_source, source_arguments
from ninjafix.repair.engine import Attempt
from ninjafix.repair.examine_package import Environment
from ninjafix.repair.request import PackageReport
from ninjafix.repair.verify import Verification
from ninjafix.system.cache import clear_caches
from ninjafix.system.files import stamp
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import decode, encode
from ninjafix.system.wrappers import EVENTS, FORCE_BUILD, SUPPLIED
from ninjafix.toolchain.install import installers_for
from ninjafix.workflows.check_packages import check_new_package
from ninjafix.workflows.fix_packages import is_replaceable

if WINDOWS:
    from ninjafix.intercept.launch_windows import launch
else:
    from ninjafix.intercept.launch import launch

_INSTALLED = "installed"  # marks a failure that was found in the installed packages


class Display(Protocol):
    """Shows what happens while the command runs."""

    def message(self, line: str) -> None: ...
    def progress(self, progress: Progress | None) -> None: ...


class CommandJob:
    def __init__(
        self, session: Session, command: Sequence[str], folder: str, display: Display
    ) -> None:
        self.session, self.folder, self.display = session, folder, display
        self.command = list(command)  # as typed
        self.may_repeat = commands.is_installer(command)
        self.status = 0
        self.events = collect(folder)
        self.packages: list[PackageReport] = []
        self._argv = commands.bypass_shim(command, session.machine.python.executable)
        self._variables = {**session.environment, EVENTS: folder}
        self._before = self._installed() if session.install == PACKAGE else {}

    def run(self) -> Attempt:
        can_relay = self.session.install == PACKAGE and sys.stdout and sys.stderr
        before_output = (lambda: self.display.progress(None)) if can_relay else None
        self.status, errors = launch(self._argv, self._variables, self._show_events, before_output)
        self._show_events()
        self.display.progress(None)
        self.events = collect(self.folder)
        for folder in self.events.cmake_folders:
            forget_wrappers(folder, self.session.moves)
        failures = []
        if 0 < self.status <= 128 and all(report.ok for _, report in self.events.reports):
            failures = [Failure("", decode(bytes(errors)))]
        elif self.status == 0 and self.session.install == PACKAGE:
            self.packages = self._check_installed()
            failures = [Failure(_INSTALLED, "")] if self._reused() else []
        return Attempt(failures, Verification())

    def examine(self, failures: list[Failure]) -> list[Finding]:
        if failures[0].output == _INSTALLED:
            return self._build_from_source(self._reused())
        text = failures[0].text
        found = logs.explain(io.BytesIO(encode(text)))[:1]
        flag = commands.no_isolation_flag(self._argv) if self.session.machine.torch else None
        # uv resolves the build requirements first, which needs the network and our torch version.
        if flag and (_has_code(found, "torch-missing") or "from `build-system.requires`" in text):
            self._argv.append(flag)
            return [Finding("torch-missing", "The isolated build failed.", DisableIsolation(flag))]
        if (
            _has_code(found, "build-dep-missing")
            and self.session.options.download
            and self.may_repeat
        ):
            module = next(s.facts["module"] for s in logs.symptoms(text) if s.code == found[0].code)
            return [self._supply(found[0], BUILD_REQUIREMENTS[module])]
        return [self._for_this_command(finding) for finding in found]

    def _show_events(self) -> None:
        for line in take_messages(self.folder):
            self.display.message(line)
        self.display.progress(take_progress(self.folder))

    def _supply(self, finding: Finding, requirement: str) -> Finding:
        using = installers_for(self.session.machine.python.executable)
        try:
            install_into(
                Path(self.folder, SUPPLIED),
                [requirement],
                using,
                self.session.options.index_options,
            )
        except DownloadError as error:
            return Finding("download-failed", str(error), Manual(CATALOGUE["download-failed"].cure))
        return finding._replace(remedy=SupplyRequirement(requirement))

    def _for_this_command(self, finding: Finding) -> Finding:
        """Replace advice for an unknown command with advice for this one. Never repeat this run."""
        advice, policy = render(finding.remedy), self.session.policy
        suggested: Argv = getattr(finding.remedy, "command", ())
        added = [w for w in ("--download",) if w in suggested and not self.session.options.download]
        is_missing = finding.code in (
            "nvcc-missing",
            "toolkit-mismatch",
            "host-compiler-unfit",
            "host-compiler-clash",
        )
        added = added or ["--download"] * (is_missing and not self.session.options.download)
        added += ["--gpu", "YOUR_GPU"] if "--gpu" in suggested and not policy.gpu else []
        again = ("ninjafix", "run", *policy.as_arguments(), *added, "--", *self.command)
        if added:
            return finding._replace(remedy=Manual(advice.text, again))
        if isinstance(finding.remedy, SetVariable):
            return finding._replace(remedy=replace(finding.remedy, command=again))
        if finding.code == "masked":
            return finding._replace(
                remedy=Manual(advice.text, (*again, "-v") if self.may_repeat else ())
            )
        is_circular = finding.repairable or {"YOUR_COMMAND", "--no-build-isolation"} & set(
            suggested
        )
        return finding._replace(remedy=Manual(advice.text)) if is_circular else finding

    def _environment(self) -> Environment:
        clear_caches()
        target = commands.option_value(self.command, "--target", "-t") if self.may_repeat else None
        machine = Machine(self.session.machine.python.executable, self.session.policy)
        return Environment(machine, self.session.policy, [target] if target else [])

    def _installed(self) -> dict[Path, object]:
        return {each.info: _identity(each) for each in self._environment().packages}

    def _check_installed(self) -> list[PackageReport]:
        """Check each extension package that the command has installed, as `check` would."""
        environment, reports = self._environment(), []
        projects = {canonical_name(facts.name): facts for facts in self.events.projects.values()}
        for package in environment.packages:
            facts, context = (
                projects.get(canonical_name(package.name)),
                environment.context(package),
            )
            is_new = self._before.get(package.info) != _identity(package)
            if is_new and (context.is_relevant or (facts and facts.builds_cuda)):
                reports.append(
                    check_new_package(environment, package, bool(facts and facts.builds_cuda))
                )
        return reports

    def _reused(self) -> list[Distribution]:
        """Return the broken new packages that nothing was compiled for: they came from a cache."""
        events, environment = self.events, self._environment() if self.packages else None
        compiled = {
            canonical_name(events.projects[p].name)
            for p, _ in events.reports
            if p in events.projects
        }
        if not (environment and self.may_repeat) or FORCE_BUILD in self._variables:
            return []
        broken = (environment.find(r.name) for r in self.packages if is_replaceable(r))
        return [
            package
            for package in filter(None, broken)
            if canonical_name(package.name) not in compiled
            and package.binaries
            and has_source(package)
            if not re.search(r"^Tag: .*(many|musl)linux", package.read("WHEEL"), re.M)  # published
        ]

    def _build_from_source(self, packages: list[Distribution]) -> list[Finding]:
        """Install only these again: reinstalling the whole command could replace torch."""
        using = installers_for(self.session.machine.python.executable)
        if program_name(commands.inner_command(self.command)[0]) == "uv":
            using = using._replace(uv=commands.inner_command(self.command)[0])
        target = commands.option_value(self.command, "--target", "-t")
        self._argv = [
            *using.pip_install,
            "--no-deps",
            "--force-reinstall",
            "--no-cache-dir",
            *self.session.options.index_options,
        ]
        self._argv += ["--upgrade", "--target", target] if target else []
        self._argv += [flag for flag in ("--no-build-isolation", "--user") if flag in self.command]
        self._argv += [word for package in packages for word in source_arguments(package)]
        self._variables[FORCE_BUILD] = "1"
        names = {package.name for package in packages}
        return [
            r.findings[0]._replace(remedy=Rebuild(f"{r.name} came from a cache: build it again."))
            for r in self.packages
            if r.name in names
        ]


def _has_code(findings: list[Finding], code: str) -> bool:
    return any(finding.code == code for finding in findings)


def _identity(package: Distribution) -> object:
    """Changes when the package is installed again. uv keeps the time stamps of files."""
    return os.stat(package.info).st_ctime_ns, stamp(package.info / "PKG-INFO")
