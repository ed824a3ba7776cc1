"""What `run` prints after its command has ended."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ninjafix.cli import reports
from ninjafix.cli.output import echo, notify
from ninjafix.failures import slow_build
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import EditCommands
from ninjafix.packages.distribution import canonical_name
from ninjafix.repair.request import RESTORED, PackageReport, Report
from ninjafix.sources.gpu_loads import unbuilt_gpu_code
from ninjafix.system.text import plural
from ninjafix.workflows.run import UserCommand

_WHY_NO_BUILD = (
    " If you expected one: pip may have used a prebuilt wheel (add --no-cache-dir "
    "--force-reinstall --no-deps), or setup.py may skip its kernels when it sees no GPU."
)
_SOURCE_CODES = {
    "removed-api": ("restored", "removed API"),
    "missing-include": ("added", "missing include"),
}


def summarise(
    job: UserCommand, restored: list[PackageReport], causes: list[Finding], verbose: bool
) -> bool:
    """Return whether all that was built works. `causes` explain a failure outside any build."""
    events = job.events
    status = job.status
    shown = [*_summaries(job, verbose), *restored]
    if shown:
        echo(err=True)
    for report in shown:
        reports.show(report if verbose else _brief(report), err=True)
    for warning in events.warnings:
        notify(f"warning: {warning}")
    if status < 0 or status > 128:
        return False  # the command was interrupted, so there is no result to report
    failed = [report for report in shown if not report.ok]
    repaired = [report for report in shown if report.ok and _was_repaired(report)]
    repaired += [
        report for report in shown if report.ok and report.action in ("replaced", RESTORED)
    ]
    if failed:
        verb = "could not be repaired" if status else "will not work"
        notify(f"{reports.count(failed)} {verb}; the cause is above.")
    if repaired:
        notify(f"repaired {reports.count(repaired)}.")
    elif not (failed or status):
        _say_nothing_repaired(job, shown)
    for place in unbuilt_gpu_code(events.modules):
        notify(
            f"{place} builds GPU code only where it sees a GPU, so that was left unbuilt. To build "
            "it here, add --prebuild, and name the GPU with --gpu."
        )
    exports = job.session.exports_for_plain_use(events)
    if exports and not failed:
        notify(
            "without ninjafix, the command needs:\n" + "\n".join(f"  {each}" for each in exports)
        )
    elif repaired and not (failed or status) and all(report.sealed for report in repaired):
        notify("the repair is sealed: from now on the command works without ninjafix.")
    if status and not failed:
        _explain_failure(job, job.cause_of_crash() or causes)
    return not failed


def _was_repaired(report: Report) -> bool:
    """Making a build faster is no repair."""
    is_only_faster = {f.code for f in report.findings if f.repairable} == {slow_build.CODE}
    return bool(report.added or report.removed) and not is_only_faster


def _say_nothing_repaired(job: UserCommand, shown: list[Report]) -> None:
    if any(report.unverified and not report.verified for report in shown + job.packages):
        notify("nothing was repaired, and the result is not verified.")
    elif job.packages or job.events.manifests:
        builds = plural(len(job.events.manifests), "build")
        checked = reports.count(job.packages) if job.packages else builds
        needed = "no repair beyond the changes above" if job.has_helped else "nothing needed repair"
        notify(f"checked {checked}; {needed}.")
    else:
        notify(f"no build was detected.{_WHY_NO_BUILD if job.may_repeat else ''}")


def _explain_failure(job: UserCommand, causes: list[Finding]) -> None:
    if causes:
        notify("the command failed outside any detected build. The output shows:")
        reports.show_finding(causes[0], err=True)
    else:
        notify("the command failed. To name the cause, add: 2>&1 | ninjafix explain")


def _summaries(job: UserCommand, verbose: bool) -> list[Report]:
    """Merge the reports into one for each package, other build, and set of compiler calls."""
    groups: dict[object, list[Report]] = {}
    for folder, report in job.events.reports:
        if report.action and (
            report.findings
            or report.added
            or report.removed
            or report.verified
            or report.unverified
        ):
            key: object = folder or ((report.path, report.name) if report.generator else None)
            groups.setdefault(key, []).append(report)
    packages = {canonical_name(report.name): report for report in job.packages}
    summaries = []
    for key, group in groups.items():
        summary = _merged(group)
        if isinstance(key, str) and key in job.events.projects:
            name = job.events.projects[key].name
            summary = _for_package(summary, name, key, packages.pop(canonical_name(name), None))
        summaries.append(summary)
    return summaries + [
        r for r in packages.values() if verbose or r.findings or r.notes or r.unverified or not r.ok
    ]


def _merged(group: list[Report]) -> Report:
    def joined(field: str) -> list[Any]:
        return list(dict.fromkeys(item for report in group for item in getattr(report, field)))

    first = next((r for r in group if not r.ok), group[0])
    names = {report.name for report in group}
    lists: dict[str, Any] = {
        f: joined(f) for f in ("findings", "added", "removed", "unverified", "notes")
    }
    # Each binary has its own targets, so only the last, which is linked from the others, is shown.
    verified = next((r.verified for r in reversed(group) if r.verified), []) if first.ok else []
    name = f"{first.name} and others" if len(names) > 1 else first.name
    return replace(
        first, name=name, verified=verified, sealed=all(r.sealed for r in group), **lists
    )


def _for_package(
    summary: Report, name: str, folder: str, installed: PackageReport | None
) -> Report:
    def relative(text: str) -> str:
        return text.replace(os.path.join(folder, ""), "")

    findings = [
        f._replace(message=relative(f.message), evidence=relative(f.evidence))
        for f in summary.findings
    ]
    report = PackageReport(
        **{**vars(summary), "name": name, "findings": findings, "path": Path(name)}
    )
    if installed:
        report.findings += installed.findings
        report.path = installed.path
        report.version = installed.version
        report.ok = report.ok and installed.ok
        report.notes += installed.notes
        if report.verified or not report.unverified:  # else it was built against another torch
            report.unverified = installed.unverified
            report.verified = installed.verified if report.ok else []
    return report


def _brief(report: Report) -> Report:
    """Replace the repairs that were made with one line for each kind, and drop the flags."""
    done = [f for f in report.findings if isinstance(f.remedy, EditCommands)]
    lines = []
    for code in dict.fromkeys(finding.code for finding in done):
        same = [finding for finding in done if finding.code == code]
        edits = (f.remedy for f in same if isinstance(f.remedy, EditCommands))
        shims = {pair for each in edits for pair in each.policy.shims}
        if shims and code in _SOURCE_CODES:
            verb, noun = _SOURCE_CODES[code]
            files, kinds = (len(set(column)) for column in zip(*shims))
            lines.append(f"{code}  {verb} {plural(kinds, noun)} in {plural(files, 'file')}")
        else:
            more = len({finding.fix for finding in same}) - 1
            line = f"{code}  {same[0].message} {same[0].fix}"
            lines.append(f"{line} ({more} more)" if more else line)
    rest = [finding for finding in report.findings if finding not in done]
    return replace(report, findings=rest, added=[], removed=[], repairs=lines)
