from __future__ import annotations

from typing import Any

import click

from ninjafix.cli import options, reports
from ninjafix.cli.help import GroupedCommand
from ninjafix.cli.output import echo, emit, write_patch
from ninjafix.machine.machine import Machine
from ninjafix.model.policy import Policy
from ninjafix.repair.request import Report, Request
from ninjafix.system.diff import unified_diff
from ninjafix.system.text import decode, plural
from ninjafix.workflows import selection
from ninjafix.workflows.rewrite import rewrite as rewrite_build


@click.command(cls=GroupedCommand)
@click.argument("paths", nargs=-1, required=True, type=click.Path())
@options.policy
@options.dry_run
@click.option("--diff", is_flag=True, help="Show the changes as a patch.")
@click.option("--force", is_flag=True, help="Write flags even if the toolkit rejects them.")
@options.writing
@options.reporting
def rewrite(
    paths: tuple[str, ...],
    policy: Policy,
    diff: bool,
    python: str | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Back up each build's manifest, then edit it.

    Applies just the policy given; with none, the repairs that `check` proposes.
    """
    machine = Machine(python, policy)
    request = reports.with_terminal(Request(policy, automatic=not policy.edits, **how))
    rewritten = selection.each(
        rewrite_build, selection.named_manifests(paths), machine, request, paths
    )
    if diff:
        done = list(rewritten)
        _show_patches(done, as_json)
    else:
        done = reports.present(rewritten, as_json, only_changes=True)
    changed = [report for report in done if report.action]
    if not as_json and changed and request.dry_run:
        echo(f"{plural(len(changed), 'build')} would be rewritten; nothing was written.", err=diff)
    elif not as_json and changed:
        echo(f"Rewrote {plural(len(changed), 'build')}. Next: ninjafix rebuild", err=diff)
    elif not (as_json or any(report.error for report in done)):
        echo("Nothing to change.", err=diff)
    reports.finish(done)


def _show_patches(done: list[Report], as_json: bool) -> None:
    """Print only the patch on stdout, so that it can be saved or piped."""
    for report in done:
        if report.error:
            reports.show_error(report)
        elif not as_json:
            for line in report.notes + [finding.message for finding in report.findings]:
                echo(line, err=True)
            write_patch(_patch(report))
    if as_json:
        emit({"builds": [{**report.as_json(), "diff": decode(_patch(report))} for report in done]})


def _patch(report: Report) -> bytes:
    named = ((reports.short(path), versions) for path, versions in report.files.items())
    return b"".join(unified_diff(name, name, *versions) for name, versions in named)
