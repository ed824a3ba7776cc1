"""Sending reports and messages from wrappers to `run`, and collecting them there."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple, cast

from ninjafix.intercept.events import send_event
from ninjafix.intercept.install_kind import PACKAGE
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.intercept.torch_first import Waiting
from ninjafix.machine.machine import Invocation, Machine
from ninjafix.packages.project import Project
from ninjafix.repair.request import Report
from ninjafix.sources.name_uses import Use
from ninjafix.system.text import decode, encode, printable
from ninjafix.system.wrappers import EVENTS, PROJECT, STARTED_AS
from ninjafix.toolchain.fetch import Fetcher


class ProjectFacts(NamedTuple):
    """What is still needed of a project after its installer has deleted the source folder."""

    name: str
    builds_cuda: bool  # it has CUDA extensions, and the user has not turned them off
    prefix: str  # of the Python that it is built for
    in_place: bool  # by `build_ext --inplace`, which installs nothing


class Events(NamedTuple):
    reports: list[tuple[str, Report]]  # each with the folder of its project, or ""
    manifests: list[Path]  # of all builds, even those with nothing to report
    warnings: list[str]
    projects: dict[str, ProjectFacts]  # by folder
    cmake_folders: list[list[str]]  # each with the folder of the wrappers that it may name
    cpu_fallbacks: set[str]  # projects whose GPU half was given up
    broken_pin: str  # such as torch==2.5.1, if pip failed because it was held to that
    need_torch: dict[str, Waiting]  # by name
    modules: list[str]  # the files that programs imported, where they had torch and no GPU
    old_names: list[tuple[str, Use]]  # each with the Python that ran it
    crashes: list[str]  # the tracebacks that ended Python programs


class Progress(NamedTuple):
    name: str
    finished: int
    total: int
    seconds: float
    unit: str = "files"
    left: str = ""  # such as "about 3 minutes"

    def __str__(self) -> str:
        minutes, seconds = divmod(int(self.seconds), 60)
        line = f"{self.name}: {self.finished} of {self.total} {self.unit}, {minutes}:{seconds:02}"
        return f"{line}, {self.left} left" if self.left else line


def send_report(report: Report, machine: Machine, settings: WrapperSettings) -> None:
    torch = machine.torch
    if settings.options.install == PACKAGE and report.verified and report.environment:
        is_same = torch and os.path.samefile(torch.environment, report.environment)
        if not is_same:
            other = f"{report.torch} in {report.environment}"
            report.verified = []
            report.unverified = [f"it was built against another torch, {other}"]
    event = (os.environ.get(PROJECT, ""), replace(report, output="", files={}))
    if not send_event("report", pickle.dumps(event)):
        lines = [f"{f.code}: {f.message} {f.fix}" for f in report.findings] + report.notes
        for line in lines + ([f"full log: {report.log}"] if report.log else []):
            print(printable(f"ninjafix: {report.name}: {line}"), file=sys.stderr)


def send_project(project: Project, facts: ProjectFacts) -> None:
    send_event("project", pickle.dumps((str(project.folder), facts)))


def has_project(folder: str) -> bool:
    return any(Path(folder).glob("*.project"))


def progress_sender(build_name: str) -> Callable[[int, int, float], None]:
    """Return a callback for a build's progress. Only the latest value is kept."""
    name = Project(Path(os.environ[PROJECT])).name if PROJECT in os.environ else build_name

    def send(finished: int, total: int, seconds: float) -> None:
        _send_progress(Progress(name, finished, total, seconds))

    return send


def _send_progress(progress: Progress) -> None:
    with contextlib.suppress(PermissionError):  # on Windows, while `run` reads the last one
        send_event("progress", pickle.dumps(progress), "latest")


def take_progress(folder: str) -> Progress | None:
    """Return the progress of a build that has reported within the last second."""
    with contextlib.suppress(OSError):
        file = Path(folder, "latest.progress")
        if time.time() - file.stat().st_mtime < 1:
            return cast(Progress, pickle.loads(file.read_bytes()))
    return None


def send_message(line: str) -> None:
    """Show a line right away, since torch and pip hide a build's output for minutes."""
    if not send_event("line", encode(line)):
        print(printable(f"ninjafix: {line}"), file=sys.stderr)


def take_messages(folder: str) -> list[str]:
    return list(map(decode, _take(folder, "line")))


def _take(folder: str, kind: str) -> list[bytes]:
    files = _oldest_first(folder, kind)
    events = [file.read_bytes() for file in files]
    for file in files:
        file.unlink()
    return events


def _oldest_first(folder: str, kind: str) -> list[Path]:
    return sorted(Path(folder).glob(f"*.{kind}"), key=lambda file: file.stat().st_mtime_ns)


def collect(folder: str) -> Events:
    """Take all events. Unpickling is safe: only this user can write to the folder."""
    read = partial(_take, folder)
    reports: list[tuple[str, Report]] = list(map(pickle.loads, read("report")))
    manifests = [Path(os.fsdecode(path)) for path in read("seen")] + [r.path for _, r in reports]
    warnings = dict.fromkeys(text.decode() for text in read("warning"))
    modules = filter(None, b"".join(read("modules")).split(b"\0"))
    uses = map(json.loads, b"".join(read("names")).splitlines())
    return Events(
        reports=reports,
        manifests=list(dict.fromkeys(manifests)),
        warnings=list(warnings),
        projects=dict(map(pickle.loads, read("project"))),
        cmake_folders=[os.fsdecode(pair).split("\0") for pair in set(read("cmake"))],
        cpu_fallbacks=set(map(os.fsdecode, read("fallback"))),
        broken_pin=decode(next(iter(read("conflict")), b"")),
        need_torch=dict(map(pickle.loads, read("needs-torch"))),
        modules=sorted(map(os.fsdecode, set(modules))),
        old_names=[(python, Use(*fields)) for python, *fields in uses],
        crashes=list(map(decode, read("crash"))),
    )


def reports_so_far(project: str) -> list[Report]:
    """Return those on a project's builds, and leave them for `run` to collect."""
    files = _oldest_first(os.environ[EVENTS], "report") if EVENTS in os.environ else []
    events = (pickle.loads(file.read_bytes()) for file in files)
    return [report for folder, report in events if folder == project]


def wrapper_machine(settings: WrapperSettings) -> Machine:
    """Return the machine as a wrapper sees it, with downloads reported to `run`."""

    def progress(name: str, received: int, size: int) -> None:
        event = Progress(name, received // 10**6, size // 10**6, time.monotonic() - started, "MB")
        _send_progress(event)

    fetcher = Fetcher(lambda: machine.python, send_message, progress)
    started = time.monotonic()
    arguments = tuple(json.loads(os.environ.get(STARTED_AS, "[]")))
    invocation = Invocation(arguments, fetcher.install if settings.options.download else None)
    machine: Machine = Machine(settings.python, settings.policy, True, invocation)
    machine.installing = bool(settings.options.install)
    return machine
