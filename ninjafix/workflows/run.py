"""The job that runs the user's command under `run`. Only a plain installer is ever repeated."""

from __future__ import annotations

import io
import sys
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Sequence

from ninjafix import logs
from ninjafix.builds.ninja import Failure
from ninjafix.intercept.cmake import forget_wrappers
from ninjafix.intercept.command_python import bypass_shim
from ninjafix.intercept.install_kind import PACKAGE, is_installer
from ninjafix.intercept.install_options import no_isolation_flag
from ninjafix.intercept.reporting import Events, Progress, collect, take_messages, take_progress
from ninjafix.intercept.session import Session
from ninjafix.intercept.supply import supply
from ninjafix.intercept.torch_pin import hold_for_uv, needs_another_torch
from ninjafix.model.advice import render
from ninjafix.model.build_requirements import BUILD_REQUIREMENTS
from ninjafix.model.catalogue import CATALOGUE
from ninjafix.model.errors import DownloadError, UnfitError
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Argv, DisableIsolation, Manual, SetVariable, SupplyRequirement
from ninjafix.repair.engine import Attempt
from ninjafix.repair.request import PackageReport, Report
from ninjafix.repair.verify import Verification
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import decode, encode
from ninjafix.system.wrappers import EVENTS, STARTED, SUPPLIED
from ninjafix.workflows.after_install import Install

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
        self.may_repeat = is_installer(command)
        self.status = 0
        self.events = collect(folder)
        self.packages: list[PackageReport] = []
        self._argv = bypass_shim(command, session.machine.python.executable)
        self._variables = {**session.environment, EVENTS: folder}
        Path(folder, STARTED).touch()
        self._hold = hold_for_uv(command, session.machine.python, folder)
        self._variables.update(self._hold.variables)
        self._argv += self._hold.arguments
        self._install = Install(session, command, folder) if session.install == PACKAGE else None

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
        elif self.status == 0 and self._install:
            self.packages = self._install.prove(self.events, self.display.message)
        return Attempt(failures, Verification())

    def examine(self, failures: list[Failure]) -> list[Finding]:
        text = failures[0].text
        found = logs.explain(io.BytesIO(encode(text)))[:1]
        flag = no_isolation_flag(self._argv) if self.session.machine.torch else None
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
        pin = self.events.broken_pin or self._hold.broken_in(text)
        if pin:
            return [needs_another_torch(pin, self.command, self.session.policy)]
        return [self._for_this_command(finding) for finding in found]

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
