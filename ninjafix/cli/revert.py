from __future__ import annotations

from typing import Any

import click

from ninjafix.cli import options, reports
from ninjafix.cli.output import echo
from ninjafix.repair.request import Request
from ninjafix.workflows.revert import revert_all


@click.command()
@options.paths
@options.packages
@click.option(
    "--all", "everything", is_flag=True, help="Each repaired build and package of this environment."
)
@click.option("--everywhere", is_flag=True, help="Those of all other environments too.")
@options.dry_run
@click.option("--force", is_flag=True, help="Also what someone has changed since.")
@options.writing
@options.reporting
def revert(
    paths: tuple[str, ...], everything: bool, python: str | None, as_json: bool, **how: Any
) -> None:
    """Restore the builds and packages from before their repair.

    What `run` installed is removed by your installer, as with `pip uninstall`. Downloaded toolkits
    are removed by `ninjafix toolchain remove`.
    """
    request = reports.with_terminal(Request(**how))
    is_named = bool(paths or request.packages)
    if is_named == everything and (is_named or not request.everywhere):
        raise click.UsageError("Give either PATH or --all, or name a --package.")
    done = reports.present(revert_all(paths, python, request), as_json, only_changes=True)
    changed = [report for report in done if report.action]
    if not as_json and (changed or not any(report.error for report in done)):
        verb = "Would revert" if request.dry_run else "Reverted"
        echo(f"{verb} {reports.count(changed)}." if changed else "Nothing to revert.")
    reports.finish(done)
