from __future__ import annotations

import click

from ninjafix.cli import options, reports
from ninjafix.cli.output import echo
from ninjafix.workflows.check import scan_all


@click.command()
@options.paths
@options.reporting
def scan(paths: tuple[str, ...], python: str | None, as_json: bool) -> None:
    """List the builds under each PATH, or those of your environment."""
    found = scan_all(paths, python)
    if as_json:
        reports.present(found, as_json)
        return
    builds = list(found)
    if not builds:
        reports.say_none_found()
        return
    rows = [("NAME", "STATE", "GENERATOR", "TARGETS", "PATH")]
    rows += [
        (r.name, r.state, r.generator or "-", ",".join(r.targets) or "-", reports.place(r))
        for r in builds
    ]
    widths = [max(len(row[column]) for row in rows) for column in range(4)]
    lines = ["  ".join(map(str.ljust, row, [*widths, 0])) for row in rows]
    echo(lines[0], bold=True)
    for environment in dict.fromkeys((r.environment, r.torch) for r in builds):
        echo(
            f"{environment[1]} in {environment[0]}:" if environment[0] else "no torch:",
            colour="cyan",
        )
        for line, report in zip(lines[1:], builds):
            if (report.environment, report.torch) == environment:
                echo(line)
                notes = [report.error.partition("\n")[0]] if report.error else report.notes
                for note in notes:
                    echo(f"  {note}")
