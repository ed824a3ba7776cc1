from __future__ import annotations

import os
from typing import Any

import click

from ninjafix.builds.status import REPAIRED
from ninjafix.cli import options, reports
from ninjafix.cli.output import echo
from ninjafix.config import parse_policy
from ninjafix.machine.machine import Machine
from ninjafix.repair.rebuild import rebuild as rebuild_build
from ninjafix.repair.request import Report, Request
from ninjafix.workflows import selection
from ninjafix.workflows.check_packages import is_replaceable


@click.command()
@options.paths
@options.building
@click.option("--clean", is_flag=True, help="Delete the build's outputs first, and nothing else.")
@click.option("--gpu", metavar="LIST", multiple=True, help="The GPUs to verify the result for.")
@options.writing
@options.reporting
def rebuild(
    paths: tuple[str, ...], gpu: tuple[str, ...], python: str | None, as_json: bool, **how: Any
) -> None:
    """Run ninja, verify the result, and seal it so that it lasts.

    With no PATH: the rewritten builds that need it.
    """
    machine = Machine(python, building=True)
    request = reports.with_terminal(Request(parse_policy({"gpu": gpu}, os.curdir), **how))
    if paths:
        found = selection.named_manifests(paths)
    else:
        found = [path for path in selection.touched_manifests((), machine) if path.exists()]
    rebuilt = selection.each(rebuild_build, found, machine, request, paths)
    done = reports.present(rebuilt, as_json, only_changes=True)
    if not as_json:
        conclude(done, "Nothing to do." if done else "No rewritten builds. See: ninjafix scan")
        if any(report.action == "failed" for report in done):
            echo("`ninjafix fix` reads such errors, and repairs those that it knows.")
    reports.finish(done)


def _was_built(report: Report) -> bool:
    """Whether the new binary is in place, although the user's command may not work yet."""
    is_undone_later = report.state == REPAIRED and not (report.sealed or report.findings)
    return report.action in ("replaced", "built") or is_undone_later


def conclude(done: list[Report], if_nothing_done: str) -> None:
    built = [report for report in done if report.ok and report.action]
    waiting = [report for report in done if is_replaceable(report)]
    almost = [report for report in done if not report.ok and _was_built(report)]
    failed = [r for r in done if not (r.ok or r.error or r in waiting or r in almost)]
    if built:
        builds = reports.split(built)[0]
        lasting = all(r.sealed or r.state == "untouched" for r in builds) and not any(
            r.notes for r in builds
        )
        warned = any(finding.advisory for report in built for finding in report.findings)
        ending = " Run your own command again, unchanged." if lasting and not warned else ""
        echo(f"{reports.count(built)} ready.{ending}", colour="green")
    if almost:
        echo(f"{reports.count(almost)} rebuilt, with one step left for you above.", colour="red")
    if waiting:
        echo(
            f"{reports.count(waiting)} not changed: replacing a package needs --download.",
            colour="red",
        )
    if failed:
        kept = "Any previous binary is still in place."
        is_undone = not (built or almost) and all(r.action != "failed" for r in failed)
        undone = "Nothing was changed." if is_undone else kept
        echo(f"{reports.count(failed)} could not be repaired. {undone}", colour="red")
    if not (built or almost or waiting or failed or any(report.error for report in done)):
        echo(if_nothing_done)
