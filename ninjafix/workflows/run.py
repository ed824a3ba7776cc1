"""`run`: starting the user's command under the wrappers, and proving what it installed."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Protocol, Sequence

from ninjafix.intercept.cmake import forget_wrappers
from ninjafix.intercept.command_python import bypass_shim
from ninjafix.intercept.install_kind import PACKAGE, is_installer
from ninjafix.intercept.install_options import no_isolation_flag
from ninjafix.intercept.reporting import Events, Progress, collect, take_messages, take_progress
from ninjafix.intercept.session import Session
from ninjafix.intercept.supply import supply
from ninjafix.intercept.torch_pin import hold_for_uv
from ninjafix.model.host import Argv, Host
from ninjafix.repair.request import PackageReport, Report
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import decode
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


class UserCommand:
    """`repair.command_job` decides whether to run it again."""

    def __init__(
        self, session: Session, command: Sequence[str], folder: str, display: Display
    ) -> None:
        self.session = session
        self.folder = folder
        self.display = display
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

    def run(self, arguments: Argv) -> str | None:
        # Only an install's errors are read. Any other program keeps its terminal to itself.
        reads_errors = self.session.install == PACKAGE and sys.stdout and sys.stderr
        before_output = (lambda: self.display.progress(None)) if reads_errors else None
        argv = [*self._argv, *arguments]
        self.status, errors = launch(argv, self._variables, self._show_events, before_output)
        self._show_events()
        self.display.progress(None)
        self.events = collect(self.folder)
        if self.status == 0:
            self.events = self.events._replace(reports=_those_that_count(self.events))
        for folder in self.events.cmake_folders:
            forget_wrappers(folder, self.session.moves)
        # A build that failed has its own report. Any other failure is left to the job.
        if 0 < self.status <= 128 and all(report.ok for _, report in self.events.reports):
            return decode(bytes(errors))
        if self.status == 0 and self._install:
            self.packages = self._install.prove(self.events, self.display.message)
        return None

    def supply(self, requirement: str) -> None:
        python = self.session.machine.python
        supply(Path(self.folder, SUPPLIED), [requirement], python, self.session.options)

    def broken_pin(self, errors: str) -> str:
        return self.events.broken_pin or self._hold.broken_in(errors)

    def host(self) -> Host:
        machine = self.session.machine
        host = machine.host(machine.torch, machine.gpus(self.session.policy))
        flag = no_isolation_flag(self.command) or ""
        return host._replace(
            work=host.work._replace(is_install=self.may_repeat, isolation_flag=flag)
        )

    def _show_events(self) -> None:
        for line in take_messages(self.folder):
            self.display.message(line)
        self.display.progress(take_progress(self.folder))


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
