from __future__ import annotations

import sys
from typing import Any

import click

from ninjafix.cli import options, reports
from ninjafix.cli.help import GroupedCommand
from ninjafix.cli.output import echo
from ninjafix.cli.progress import invocation_of
from ninjafix.cli.rebuild import conclude
from ninjafix.model.errors import NinjafixError
from ninjafix.model.policy import Policy
from ninjafix.repair.request import Report, Request
from ninjafix.workflows.fix import Consent
from ninjafix.workflows.fix import fix as fix_all

_ELSEWHERE = (
    "\nIf yours failed elsewhere, name its folder; if its folder was deleted, as pip does, use: "
    "ninjafix run -- YOUR_COMMAND"
)


@click.command(cls=GroupedCommand)
@options.paths
@options.packages
@options.download
@options.wheels
@options.fast
@options.dry_run
@options.policy
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.building
@options.writing
@options.reporting
def fix(
    paths: tuple[str, ...], policy: Policy, yes: bool, python: str | None, as_json: bool, **how: Any
) -> None:
    """Repair failed builds and broken installed packages. A repair that fails is undone.

    With no PATH or --package, it searches your environment, lists its plan and asks first.
    Replacing a package needs --download, or a yes on a terminal.
    """
    request = reports.with_terminal(Request(policy, automatic=True, **how))
    request = request._replace(invocation=invocation_of(request.download, python, "fix"))
    consent = Consent(
        lambda chosen: _confirm(chosen, yes), lambda plan: _may_replace(plan, request, yes)
    )
    done = reports.present(
        fix_all(paths, python, request, consent), as_json, only_changes=not paths
    )
    if not (as_json or done):
        reports.say_none_found()
    elif not as_json and request.dry_run:
        _conclude_plan(done)
    elif not as_json:
        nothing = f"Nothing to repair in {reports.count(done)}."
        conclude(done, nothing if paths or request.packages else nothing + _ELSEWHERE)
    reports.finish(done)


def _conclude_plan(done: list[Report]) -> None:
    planned = [report for report in done if report.action]
    blocked = [report for report in done if not report.ok]
    if blocked:
        echo(f"{reports.count(blocked)} cannot be repaired until you take the steps above.")
    if planned:
        echo(f"{reports.count(planned)} would be repaired; nothing was changed.")
    elif not blocked:
        echo(f"Nothing to repair in {reports.count(done)}.")


def _confirm(chosen: list[Report], yes: bool) -> None:
    for report in chosen:
        codes = ", ".join(dict.fromkeys(finding.code for finding in report.findings))
        echo(
            f"Will build {report.name} in {reports.place(report)}: {codes or 'no binary'}", err=True
        )
    if chosen and not yes:
        answer = _ask("Continue?")
        if not answer:
            echo(err=True)
            raise NinjafixError("no answer, so nothing was changed", "Add --yes to continue.")
        if answer.strip().lower() not in ("y", "yes"):
            echo("Nothing was changed.", err=True)
            sys.exit(1)


def _may_replace(plan: list[str], request: Request, yes: bool) -> bool:
    """`--yes` alone is no consent to download, so that older scripts do not start installing."""
    is_settled = yes or (request.download and request.packages)
    asks = sys.stdin and sys.stdin.isatty() and not is_settled
    if not (asks or request.download):
        return False
    for line in plan:
        echo(line, err=True)
    return not asks or _ask("Download and replace?").strip().lower() in ("y", "yes")


def _ask(question: str) -> str:
    echo(f"{question} [y/N] ", err=True, end="")
    return sys.stdin.readline() if sys.stdin else ""
