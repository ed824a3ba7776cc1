"""Showing builds and their findings."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import Iterable, Sequence

from ninjafix.cli.output import echo, emit, redraw
from ninjafix.cli.progress import RunDisplay
from ninjafix.intercept.reporting import Progress
from ninjafix.model.findings import Finding
from ninjafix.repair.request import FolderReport, PackageReport, Report, Request
from ninjafix.system.demangle import demangled
from ninjafix.system.text import plural

_FLAGS_SHOWN = 8
_NOUNS = {Report: "build", PackageReport: "package", FolderReport: "project"}


def short(path: str | Path) -> str:
    """Return a path relative to the current directory, if it is under it."""
    here = os.path.join(os.path.abspath(""), "")
    text = str(path)
    return text[len(here) :] if text.startswith(here) and here != os.sep else text


def place(report: Report) -> str:
    """Return the path by which the user can name this build."""
    is_file = report.path.name in ("build.ninja", report.name) and not isinstance(
        report, PackageReport
    )
    return short(report.path.parent if is_file else report.path)


def with_terminal(request: Request) -> Request:
    """Return the request with messages and progress sent to stderr."""
    display = RunDisplay()

    def progress(finished: int, total: int, seconds: float) -> None:
        display.progress(Progress("building", finished, total, seconds))

    def notify(line: str) -> None:
        redraw()
        echo(line, err=True)

    return request._replace(notify=notify, progress=progress)


def paragraph(
    text: str, indent: int, lead: str = "", colour: str | None = None, err: bool = False
) -> None:
    """Print text. Only its first line is wrapped; the others are commands or excerpts."""
    first, *rest = text.split("\n")
    stream = sys.stderr if err else sys.stdout
    width = (
        max(shutil.get_terminal_size().columns - 1, 60) if stream and stream.isatty() else 1 << 20
    )
    margin = " " * indent
    lines = textwrap.wrap(
        lead + first,
        width,
        initial_indent=margin,
        subsequent_indent=f"{margin}  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    for line in lines:
        echo(line, colour=colour, err=err)
    for line in rest:
        echo(f"{margin}  {line}", err=err)


def show_finding(finding: Finding, err: bool = False, with_fix: bool = True) -> None:
    colour = "red" if finding.blocks else "yellow"
    paragraph(demangled(finding.message), 2, f"{finding.code}  ", colour, err)
    if finding.evidence and finding.evidence not in finding.message:
        echo(f"    | {demangled(finding.evidence)[:400]}", err=err)
    if with_fix:
        paragraph(finding.fix, 4, err=err)


def show(report: Report, err: bool = False) -> None:
    redraw()
    name = f"{report.name} {getattr(report, 'version', '')}".rstrip()
    where = "" if place(report) == report.name else place(report)
    echo("  ".join(filter(None, [name, where, report.torch])), bold=True, err=err)
    for line in report.repairs:
        paragraph(line, 2, colour="yellow", err=err)
    for finding, following in zip(report.findings, [*report.findings[1:], None]):
        show_finding(finding, err, with_fix=not (following and following.fix == finding.fix))
    for sign, flags, colour in (("-", report.removed, "red"), ("+", report.added, "green")):
        for flag in flags[:_FLAGS_SHOWN]:
            echo(f"    {sign} {flag}", colour=colour, err=err)
        if flags[_FLAGS_SHOWN:]:
            echo(f"    {sign} and {len(flags) - _FLAGS_SHOWN} more", colour=colour, err=err)
    for lead, facts in (("Verified: it ", report.verified), ("Not verified: ", report.unverified)):
        if facts:
            paragraph(f"{'; '.join(facts)}.", 2, lead, err=err)
    for note in report.notes:
        paragraph(note, 2, err=err)
    if report.log:
        echo(f"  Full log: {report.log}", err=err)
    echo(err=err)


def show_error(report: Report) -> None:
    redraw()
    named = str(report.path.parent) in report.error or isinstance(report, PackageReport)
    echo(f"error: {'' if named else f'{place(report)}: '}{report.error}", colour="red", err=True)
    for tip in report.notes + [finding.fix for finding in report.findings]:
        echo(tip, err=True)


def present(reports: Iterable[Report], as_json: bool, only_changes: bool = False) -> list[Report]:
    """Show each build as soon as it is done."""
    done = []
    for report in reports:
        done.append(report)
        if report.error:
            show_error(report)
        elif not as_json and (not only_changes or report.findings or report.action or report.notes):
            show(report)
    if as_json:
        builds, packages = split(done)
        emit({"builds": [r.as_json() for r in builds], "packages": [r.as_json() for r in packages]})
    return done


def split(reports: Sequence[Report]) -> tuple[list[Report], list[Report]]:
    """Return the reports on builds, and those on packages."""
    builds = [report for report in reports if not isinstance(report, PackageReport)]
    return builds, [report for report in reports if isinstance(report, PackageReport)]


def count(reports: Sequence[Report]) -> str:
    """Return a phrase such as "2 builds and 1 package"."""
    kinds = Counter(map(type, reports))
    return " and ".join(plural(kinds[kind], noun) for kind, noun in _NOUNS.items() if kinds[kind])


def finish(reports: Sequence[Report]) -> None:
    sys.exit(2 if any(r.error for r in reports) else 0 if all(r.ok for r in reports) else 1)


def say_none_found() -> None:
    echo("No builds or extension packages found. For another environment, give --python or a PATH.")
    echo(
        "pip and setup.py delete their build folders; for those, use: ninjafix run -- YOUR_COMMAND"
    )
