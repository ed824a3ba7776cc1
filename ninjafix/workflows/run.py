"""`run`: starting the user's command under the wrappers, and proving what it installed."""

from __future__ import annotations

import os
import sys
import threading
from collections import defaultdict
from pathlib import Path
from typing import Callable, Protocol, Sequence

from ninjafix.builds.stale_locks import clear_stale_locks
from ninjafix.failures import removed_name, wheel_unfit
from ninjafix.failures.common.explain import explain
from ninjafix.intercept.announcement import Follower
from ninjafix.intercept.cmake import forget_wrappers
from ninjafix.intercept.command_python import bypass_shim
from ninjafix.intercept.install_kind import PACKAGE, is_installer
from ninjafix.intercept.install_options import cache_variables, install_request, no_isolation_flag
from ninjafix.intercept.installs import note_install, note_named, noted_installs
from ninjafix.intercept.named_wheels import NamedWheels
from ninjafix.intercept.reporting import (
    Events,
    Progress,
    collect,
    has_project,
    take_messages,
)
from ninjafix.intercept.session import Session
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.intercept.supply import supply
from ninjafix.intercept.torch_first import uv_command
from ninjafix.intercept.torch_pin import hold_for_uv
from ninjafix.intercept.uv_environment import environments_of
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import find_python
from ninjafix.model.findings import Finding
from ninjafix.model.host import Argv, Host
from ninjafix.repair.build_output import errors_of
from ninjafix.repair.request import PackageReport, Report
from ninjafix.sources.header_choice import Headers
from ninjafix.sources.name_uses import Use
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import decode
from ninjafix.system.wrappers import EVENTS, STARTED, SUPPLIED
from ninjafix.workflows.after_install import Install, way_back
from ninjafix.workflows.old_names import keep_names

if WINDOWS:
    from ninjafix.intercept.launch_windows import launch
else:
    from ninjafix.intercept.launch import launch


_ONLY_UNDER_RUN = "{} is restored only under `ninjafix run`, since that Python was temporary."


class Display(Protocol):
    """Shows what happens while the command runs."""

    def message(self, line: str) -> None: ...
    def progress(self, progress: Progress | None) -> None: ...


class UserCommand:
    """`repair.command_job` decides whether to run it again."""

    def __init__(
        self,
        new_session: Callable[[], Session],
        command: Sequence[str],
        folder: str,
        display: Display,
    ) -> None:
        self.new_session = new_session
        self.folder = folder
        self.display = display
        self.command = list(command)  # as typed
        self.may_repeat = is_installer(command)
        self.status = 0
        self.events = collect(folder)
        self.packages: list[PackageReport] = []
        self._old_names: dict[str, list[Use]] = defaultdict(list)  # by the Python that needs them
        self.has_helped = False  # it has set something, or taken a step, and said so
        self._uv = uv_command(command)
        self._wants_first_pass = False
        self._has_read_ahead = False
        Path(folder, STARTED).touch()
        self._follower = Follower(folder)
        self._start_session()
        self._named = NamedWheels(self.session, command, folder, display.message)
        self._note_uvs_environments(are_new=False)

    @property
    def refusals(self) -> list[Finding]:
        """Why the command must not be run at all."""
        return [wheel_unfit.of_stranger(recipe, self.host()) for recipe in self._named.strangers]

    def _note_uvs_environments(self, are_new: bool) -> None:
        """The hook is not in uv, and sees nothing of an install from uv's cache."""
        for environment in environments_of(self.command):
            note_install(self.folder, find_python(environment), is_new=are_new)

    def _start_session(self) -> None:
        self.session = session = self.new_session()
        python = session.machine.python
        for message in session.messages + clear_stale_locks(session.machine):
            self.display.message(message)
        self.has_helped = self.has_helped or any(each.why for each in session.chosen)
        self._hold = hold_for_uv(self.command, python, self.folder)
        if session.install == PACKAGE:
            note_install(self.folder, python, install_request(self.command))
        if self._uv and self._uv.subcommand == "pip":
            note_named(self.folder, python, install_request(self.command))

    def run(self, arguments: Argv) -> str | None:
        self.has_helped = self.has_helped or bool(arguments)
        self.status = 0
        errors = self._install_torch_first() if self._wants_first_pass else ""
        if self.status == 0:
            argv = bypass_shim(self.command, self.session.machine.python.executable)
            more = self._hold.with_option(self._named.arguments)
            errors = self._launch([*argv, *more, *arguments], self._hold.variables)
        # A build that failed has its own report. Any other failure is left to the job.
        if 0 < self.status <= 128 and all(report.ok for _, report in self.events.reports):
            return errors
        if self.status == 0:
            self.events = self.events._replace(reports=_those_that_count(self.events))
            self._note_uvs_environments(are_new=True)
            for before in noted_installs(self.folder):
                install = Install(self.session, self.command, self.folder, before)
                proved = install.prove(self.events, self.display.message)
                self.packages += proved
                self._old_names[before.python] += (u for each in proved for u in each.old_names)
        return None

    def ways_back(self) -> list[str]:
        """For a command that has failed."""
        return list(filter(None, map(way_back, noted_installs(self.folder))))

    def keep_old_names(self) -> list[PackageReport]:
        reports: list[PackageReport] = []
        for python, uses in self._old_names.items():
            if uses and os.path.exists(python):
                reports += keep_names(Machine(python), uses)
            elif uses and uses[0].project not in self.events.projects and not self.may_repeat:
                self.display.message(_ONLY_UNDER_RUN.format(uses[0].name))
        return reports

    def cause_of_crash(self) -> list[Finding]:
        found = (f for text in self.events.crashes for f in explain(errors_of(text), self.host()))
        return [finding for finding in found if finding.code == removed_name.CODE]

    def _install_torch_first(self) -> str:
        assert self._uv
        errors = self._launch(*self._uv.first_pass(Path(self.folder)))
        if self.status == 0:
            self._wants_first_pass = False
            self._start_session()  # the environment may be new, and its torch is
        return errors

    def _launch(self, argv: Sequence[str], more: dict[str, str]) -> str:
        """Return the end of an install's stderr. Any other program keeps its terminal to itself."""
        variables = {**self.session.environment, EVENTS: self.folder, **more}
        variables.update(cache_variables(install_request(self.command), self.folder))
        if self._uv:
            variables.update(self._uv.as_variables())
        reads_errors = self.session.install == PACKAGE and sys.stdout and sys.stderr
        before_output = (lambda: self.display.progress(None)) if reads_errors else None
        self.status, errors = launch(argv, variables, self._show_events, before_output)
        self._show_events()
        self.display.progress(None)
        self.events = collect(self.folder)
        for python, use in self.events.old_names:
            self._old_names[python].append(use)
        for folder, wrappers in self.events.cmake_folders:
            forget_wrappers(Path(folder), WrapperSettings.load(wrappers).moves)
        return decode(bytes(errors))

    def put_torch_first(self) -> list[str]:
        waiting = self.events.need_torch
        if self._uv and waiting:
            self._uv.left_out.update(waiting)
            self._wants_first_pass = True
            self.has_helped = True
        return list(waiting)

    def supply(self, requirement: str) -> None:
        self.has_helped = True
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

    def _read_headers_ahead(self) -> None:
        """The first build for a torch needs them, and a core is idle while setup.py starts."""
        torch = self.session.machine.torch
        if self._has_read_ahead or WINDOWS or self.session.policy.no_compat:
            return
        if torch and has_project(self.folder):
            self._has_read_ahead = True
            threading.Thread(target=Headers, args=[str(torch.include_dir)], daemon=True).start()

    def _show_events(self) -> None:
        self._read_headers_ahead()
        for line in take_messages(self.folder):
            self.has_helped = True
            self.display.message(line)
        self.display.progress(self._follower.progress())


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
