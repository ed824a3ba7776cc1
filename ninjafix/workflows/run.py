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
from ninjafix.intercept import commands
from ninjafix.intercept.cmake import forget_wrappers
from ninjafix.intercept.commands import PACKAGE
from ninjafix.intercept.reporting import Events, Progress, collect, take_messages, take_progress
from ninjafix.intercept.session import Session
from ninjafix.intercept.setup_helper import installer_under, supply
from ninjafix.intercept.torch_pin import torch_constraint
from ninjafix.machine.machine import Machine
from ninjafix.model.advice import render
from ninjafix.model.build_requirements import BUILD_REQUIREMENTS
from ninjafix.model.catalogue import CATALOGUE
from ninjafix.model.errors import DownloadError, NinjafixError, UnfitError, describe
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Argv, DisableIsolation, Manual, SetVariable, SupplyRequirement
from ninjafix.packages.candidates import Limits
from ninjafix.packages.distribution import Distribution, canonical_name
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.installer import Index
from ninjafix.packages.origin import source_arguments
from ninjafix.repair.engine import Attempt
from ninjafix.repair.examine_package import Environment
from ninjafix.repair.request import PackageReport, Report, Request
from ninjafix.repair.verify import Verification
from ninjafix.system.cache import clear_caches
from ninjafix.system.files import stamp
from ninjafix.system.platform import WINDOWS
from ninjafix.system.scratch import scratch_space
from ninjafix.system.text import decode, encode
from ninjafix.system.wrappers import EVENTS, STARTED, SUPPLIED
from ninjafix.workflows.fix_packages import carry_out, is_replaceable, new_job, site_for
from ninjafix.workflows.prove_install import prove_package, prove_wheel

if WINDOWS:
    from ninjafix.intercept.launch_windows import launch
else:
    from ninjafix.intercept.launch import launch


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
        Path(folder, STARTED).touch()
        self._request = commands.install_request(command)
        self._uv_pin = self._hold_torch_for_uv()
        self._before = self._installed() if session.install == PACKAGE else {}

    def run(self) -> Attempt:
        can_relay = self.session.install == PACKAGE and sys.stdout and sys.stderr
        before_output = (lambda: self.display.progress(None)) if can_relay else None
        self.status, errors = launch(self._argv, self._variables, self._show_events, before_output)
        self._show_events()
        self.display.progress(None)
        self.events = collect(self.folder)
        if self.status == 0:
            self.events = self.events._replace(reports=_those_that_count(self.events))
        for folder in self.events.cmake_folders:
            forget_wrappers(folder, self.session.moves)
        failures = []
        if 0 < self.status <= 128 and all(report.ok for _, report in self.events.reports):
            failures = [Failure("", decode(bytes(errors)))]
        elif self.status == 0 and self.session.install == PACKAGE:
            self.packages = self._check_installed()
            if self.may_repeat:
                self.packages = list(map(self._rebuilt_if_reused, self.packages))
        return Attempt(failures, Verification())

    def examine(self, failures: list[Failure]) -> list[Finding]:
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
        return self._held_torch(text) or [self._for_this_command(finding) for finding in found]

    def _show_events(self) -> None:
        for line in take_messages(self.folder):
            self.display.message(line)
        self.display.progress(take_progress(self.folder))

    def _supply(self, finding: Finding, requirement: str) -> Finding:
        python = self.session.machine.python
        try:
            supply(Path(self.folder, SUPPLIED), [requirement], python, self.session.options)
        except (DownloadError, UnfitError) as error:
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
        target = self._request.target and os.path.abspath(self._request.target)
        machine = Machine(self.session.machine.python.executable, self.session.policy)
        return Environment(machine, self.session.policy, [target] if target else [])

    def _installed(self) -> dict[Path, object]:
        return {each.info: _identity(each) for each in self._environment().packages}

    def _check_installed(self) -> list[PackageReport]:
        """Prove each extension package that the command has installed, and each wheel."""
        environment = self._environment()
        builds_cuda = {canonical_name(f.name): f.builds_cuda for f in self.events.projects.values()}
        reports = []
        for package in environment.packages:
            is_new = self._before.get(package.info) != _identity(package)
            if is_new and (
                builds_cuda.get(package.key) or environment.context(package).is_relevant
            ):
                reports.append(prove_package(environment, package, builds_cuda.get(package.key)))
        for wheel in self._new_wheels() if self.session.options.builds_wheel else ():
            name = canonical_name(wheel.name.partition("-")[0])
            if name in builds_cuda or "-linux_" in wheel.name:
                reports.append(prove_wheel(environment, wheel, builds_cuda.get(name)))
        return reports

    def _new_wheels(self) -> list[Path]:
        words = commands.inner_command(self.command)
        named = ("--wheel-dir", "-w", "--out-?dir", "-o", "--dist-dir", "-d")
        folders = [commands.option_value(words, *named) or os.curdir, "dist"]
        folders += [os.path.join(project, "dist") for project in self.events.projects]
        wheels = {path.resolve() for folder in folders for path in Path(folder).glob("*.whl")}
        started = os.stat(Path(self.folder, STARTED)).st_mtime_ns
        return sorted(wheel for wheel in wheels if wheel.stat().st_ctime_ns >= started)

    def _rebuilt_if_reused(self, report: PackageReport) -> PackageReport:
        """A broken new package that nothing was compiled for has come from a cache."""
        events, environment = self.events, self._environment()
        compiled = (events.projects[p].name for p, _ in events.reports if p in events.projects)
        package = environment.find(report.name)
        if not (package and is_replaceable(report) and self._request.is_complete):
            return report
        if package.is_published or package.key in map(canonical_name, compiled):
            return report
        if not (package.binaries and source_arguments(package)):
            return report
        options, python = self.session.options, environment.machine.python
        request = Request(self.session.policy, notify=self.display.message)
        index = Index(arguments=tuple(options.index_options))
        limits = Limits(index, self._request.hashes_of(package.key), options.download)
        try:
            with scratch_space() as scratch:
                site = package.root if self._request.target else site_for(package, python)
                installer = installer_under(options, python, scratch)
                job = new_job(environment, package, site, installer, options, request)
                done = carry_out(job, report, request, limits)
        except (NinjafixError, OSError) as error:
            return replace(report, notes=[describe(error)])
        if done.action == "replaced":
            return replace(done, notes=["It came from a cache, so it was built again."])
        return done if job.passed_over else report

    def _hold_torch_for_uv(self) -> str:
        """Return the pin, or "". In pip, the hook does this."""
        requests, python = commands.uv_installs(self.command), self.session.machine.python
        own = os.environ.get("UV_CONSTRAINT", "").split()
        if requests and own:
            requests.append(InstallRequest([f"--constraint={file}" for file in own]))
        pin, constraint = torch_constraint(requests, python, self.folder)
        if not pin:
            return ""
        self._variables["UV_CONSTRAINT"] = " ".join([*own, constraint])
        # The option replaces the variable.
        if self.may_repeat and any(re.match("-c|--constraint", w) for w in self._argv[1:]):
            self._argv += ["--constraint", constraint]
        return pin

    def _held_torch(self, text: str) -> list[Finding]:
        """Return the finding for an install that failed only because torch was held."""
        pin = self.events.broken_pin
        if "No solution found" in text and self._uv_pin in text:
            pin = self._uv_pin
        if not pin:
            return []
        message = f"The install needs another torch, and ninjafix holds yours at {pin}. "
        message += "Another one would break the extensions that are built for it."
        cure = "To change torch, name the version that you want in the command. To keep it, "
        cure += "install without dependencies, and then those that you lack:"
        options = self.session.policy.as_arguments()
        again = ("ninjafix", "run", *options, "--", *self.command, "--no-deps")
        remedy = Manual(cure, again if self.may_repeat else ())
        return [Finding("torch-api-mismatch", message, remedy)]


def _those_that_count(events: Events) -> list[tuple[str, Report]]:
    """After a command has succeeded, leave out the failures that it has itself got past.

    A failed compiler call was then a test of a flag or a header, or else the package's proof tells.
    """
    latest = {report.path: report for _, report in events.reports}
    return [
        (project, report)
        for project, report in events.reports
        if report.ok
        or not (
            project in events.cpu_fallbacks
            or latest[report.path].ok
            or (report.action == "failed" and not report.generator)
        )
    ]


def _has_code(findings: list[Finding], code: str) -> bool:
    return any(finding.code == code for finding in findings)


def _identity(package: Distribution) -> object:
    """Changes when the package is installed again. uv keeps the time stamps of files."""
    return os.stat(package.info).st_ctime_ns, stamp(package.info / "PKG-INFO")
