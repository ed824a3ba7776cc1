from __future__ import annotations

import re
import sys

import click

from ninjafix.cli import options, reports
from ninjafix.cli.help import GroupedCommand
from ninjafix.cli.output import echo
from ninjafix.machine.machine import Invocation
from ninjafix.model.advice import shell_line
from ninjafix.model.policy import Policy
from ninjafix.repair.request import Report, Request
from ninjafix.workflows.check import check_all


@click.command(cls=GroupedCommand)
@options.paths
@options.packages
@options.policy
@options.reporting
def check(
    paths: tuple[str, ...],
    packages: tuple[str, ...],
    policy: Policy,
    python: str | None,
    as_json: bool,
) -> None:
    """Say what is wrong with each build and installed package. Changes nothing.

    PATH is a build folder, a wheel, or a .so or .pyd file.
    """
    flags = [*(["--python", python] if python else []), *policy.as_arguments()]
    as_fix = Invocation(("fix", *flags, *paths))
    request = Request(policy, packages=packages, invocation=as_fix)
    checked = check_all(paths, python, reports.with_terminal(request))
    done = reports.present(checked, as_json, only_changes=True)
    if not as_json:
        _conclude(done, paths, flags)
    if not (paths or packages):  # a bad file that the user did not name is a finding, not bad input
        sys.exit(0 if all(report.ok for report in done) else 1)
    reports.finish(done)


def _conclude(done: list[Report], paths: tuple[str, ...], flags: list[str]) -> None:
    blocked = [r for r in done if r.error or any(finding.blocks for finding in r.findings)]
    repairable = [r for r in done if r not in blocked and any(f.repairable for f in r.findings)]
    if not done:
        reports.say_none_found()
    elif all(report.ok for report in done):
        kind = "Only warnings" if any(report.findings for report in done) else "No findings"
        echo(f"{kind} in {reports.count(done)}.")
    if blocked:
        echo(f"{reports.count(blocked)} cannot be repaired until you take the steps above.")
    builds, packages = reports.split(repairable)
    if builds:
        places = list(map(reports.place, builds)) if len(builds) < 4 else paths
        command = shell_line(["ninjafix", "fix", *flags, *(re.sub("^-", "./-", p) for p in places)])
        echo(f"{reports.count(builds)} can be repaired. Run: {command}")
    if packages:
        names = [word for report in packages for word in ("--package", report.name)]
        command = shell_line(["ninjafix", "fix", "--download", *flags, *names])
        echo(f"{reports.count(packages)} can be repaired. Run: {command}")
