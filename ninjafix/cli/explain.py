"""`ninjafix explain`: name the cause in a pasted log."""

from __future__ import annotations

import difflib
import sys
import textwrap

import click

from ninjafix.cli.output import echo, emit, json_option
from ninjafix.failures.common.catalogue import catalogue
from ninjafix.failures.common.page import ANY_HOST, section
from ninjafix.model.advice import render
from ninjafix.model.errors import NinjafixError
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import InstallPackage, Retry
from ninjafix.system.demangle import demangled
from ninjafix.workflows.explain import Explanation, explain_log


@click.command()
@click.argument("log", required=False)
@click.option("--code", metavar="CODE", help="Describe one kind of finding; read no log.")
@json_option
def explain(log: str | None, code: str | None, as_json: bool) -> None:
    """Name the cause in a log, from any machine: a file, or standard input.

    \b
    ninjafix explain log.txt
    pip install -v . 2>&1 | ninjafix explain
    """
    if code is not None:
        if log is not None:
            raise NinjafixError("give a log or --code, not both")
        _describe(code, as_json)
        return
    findings, report = _read(log)
    if as_json:
        emit({"findings": list(map(_as_json, findings)), **({"report": report} if report else {})})
    elif not findings:
        echo("No failure in this log. If the build did fail, capture stderr too: 2>&1")
    else:
        for number, finding in enumerate(findings):
            if number:
                echo("\nAlso in this log:\n" if number == 1 else "")
            _show(finding)
        if report:
            _show_report(report)
    sys.exit(1 if findings else 0)


def _read(log: str | None) -> Explanation:
    if log not in (None, "-"):
        with open(str(log), "rb") as stream:
            return explain_log(stream)
    if sys.stdin is None or (log is None and sys.stdin.isatty()):
        raise NinjafixError("no log given", "Name a file, pipe a log in, or give - and paste it.")
    return explain_log(sys.stdin.buffer)


def _show(finding: Finding) -> None:
    advice, command = render(finding.remedy, finding.host)
    echo(finding.code, colour="red", bold=True)
    echo(_paragraph(demangled(finding.message)))
    echo(f"    > {finding.evidence}")
    echo(_paragraph(advice))
    if command:
        echo(f"  Run: {command}", bold=True)


def _show_report(report: dict[str, str]) -> None:
    echo("\nFor a bug report to the project:\n")
    for key, value in report.items():
        echo(f"    {key + ':':<10}{value}")
    if not {"python", "torch"} <= set(report):
        echo("\nAdd the output of: python -m torch.utils.collect_env")


def _as_json(finding: Finding) -> dict[str, object]:
    fix = " Run: ".join(filter(None, render(finding.remedy, finding.host)))
    repairs = finding.repairable or isinstance(finding.remedy, (Retry, InstallPackage))
    return {**finding.as_json(), "fix": fix, "repairable": repairs}


def _paragraph(text: str) -> str:
    lines = textwrap.wrap(text, 96, break_long_words=False, break_on_hyphens=False)
    return "\n".join(f"  {line}" for line in lines)


def _describe(code: str, as_json: bool) -> None:
    if code not in catalogue():
        near = difflib.get_close_matches(code, catalogue(), 1)
        tip = f"Did you mean {near[0]}?" if near else f"The codes: {', '.join(catalogue())}"
        raise NinjafixError(f"no finding has the code {code!r}", tip)
    if not as_json:
        echo(section(code))
        return
    failure = catalogue()[code]
    finding = _as_json(Finding(code, failure.summary, failure.usual_remedy, host=ANY_HOST))
    emit({"findings": [{**finding, "examples": failure.examples}]})
