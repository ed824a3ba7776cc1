from __future__ import annotations

import click

from ninjafix.cli import options, reports
from ninjafix.cli.help import GroupedCommand
from ninjafix.cli.output import echo, write_patch
from ninjafix.model.policy import Policy
from ninjafix.repair.request import Request
from ninjafix.workflows.patch import patch as patch_project


@click.command(cls=GroupedCommand)
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path())
@options.python
@options.policy
def patch(folder: str, python: str | None, policy: Policy) -> None:
    """Print the repairs of the project in DIR as a patch for its own files.

    The patch is first proved on a copy, which takes a build or two. Nothing in DIR is changed.

    \b
      ninjafix patch > repairs.diff && git apply repairs.diff
    """
    report = patch_project(folder, python, reports.with_terminal(Request(policy)))
    reports.show(report, err=True)
    write_patch(report.diff)
    if not report.ok:
        echo("No patch is printed; the cause is above.", colour="red", err=True)
    elif report.diff:
        echo("Apply it there with `git apply`, and install with --no-build-isolation.", err=True)
    else:
        echo("Nothing needs a patch.", err=True)
    reports.finish([report])
