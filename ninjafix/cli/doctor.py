from __future__ import annotations

import click

from ninjafix.cli import options, reports
from ninjafix.cli.help import GroupedCommand
from ninjafix.cli.output import echo, emit
from ninjafix.machine.machine import Machine
from ninjafix.model.policy import Policy
from ninjafix.workflows.doctor import doctor as run_doctor


@click.command(cls=GroupedCommand)
@options.policy
@options.reporting
def doctor(policy: Policy, python: str | None, as_json: bool) -> None:
    """Show GPUs, driver, toolkits, compilers and torch, and which of them fit together."""
    facts, data, findings, packages, verdict = run_doctor(Machine(python, policy), policy)
    if as_json:
        found = [finding.as_json() for finding in findings]
        emit(
            {
                **facts,
                "data": data,
                "findings": found,
                "packages": [r.as_json() for r in packages],
                "verdict": verdict,
            }
        )
        return
    for label, lines in facts.items():
        for number, line in enumerate(lines):
            echo(f"{'' if number else label:<12}{line}")
    echo()
    for finding in findings:
        reports.show_finding(finding)
        echo()
    reports.present(packages, as_json=False, only_changes=True)
    echo(f"Verdict: {verdict}", bold=True)
