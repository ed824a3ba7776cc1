"""`fix`: choosing the builds that need a repair, and repairing each of them."""

from __future__ import annotations

from typing import Callable, Iterator, NamedTuple

from ninjafix.builds import find
from ninjafix.machine.machine import Downloads, Machine
from ninjafix.packages.backup import build_leftovers
from ninjafix.packages.distribution import canonical_name
from ninjafix.repair.examine_package import Environment
from ninjafix.repair.rebuild import rebuild
from ninjafix.repair.request import PackageReport, Report, Request
from ninjafix.system.files import is_within
from ninjafix.workflows.check import check
from ninjafix.workflows.check_packages import selected
from ninjafix.workflows.fix_packages import (
    check_between_replacements,
    describe_plan,
    fix_package,
    is_replaceable,
)
from ninjafix.workflows.selection import Paths, each, manifests, named_manifests


class Consent(NamedTuple):
    """How to ask the user before anything is changed. The defaults ask nothing."""

    builds: Callable[[list[Report]], None] = lambda chosen: None  # raises to refuse
    packages: Callable[[list[str]], bool] | None = None  # gets the plan; None: as `download` says


def fix(paths: Paths, python: str | None, request: Request, consent: Consent) -> Iterator[Report]:
    """Repair the named paths and packages; with neither, the environment's builds and packages."""
    # While builds are only chosen, a download counts as a repair but is not started.
    downloads = Downloads(lambda remedy: False) if request.download else request.downloads
    machine, everything = (
        Machine(python, request.policy, downloads=downloads),
        not (paths or request.packages),
    )
    has_packages = everything or request.packages
    checked = check_between_replacements(machine, request) if has_packages else []
    chosen, skipped = _triage(machine, request) if everything else ([], [])
    environment = Environment(machine, request.policy)
    chosen = [report for report in chosen if not _is_rebuilt_with(report, checked, environment)]
    consent.builds(chosen)
    packages = _with_consent(environment, checked, request, consent) if checked else []
    found = named_manifests(paths) if paths else [report.path for report in chosen]
    yield from skipped
    yield from each(
        rebuild, found, Machine(python, request.policy, True, request.downloads), request, paths
    )
    yield from (
        fix_package(machine, request, report) if agreed else report for report, agreed in packages
    )


def _is_rebuilt_with(
    build: Report, packages: list[PackageReport], environment: Environment
) -> bool:
    """Whether this is the `build/` folder of a broken package, which its repair deletes."""
    broken = (environment.find(report.name) for report in packages if is_replaceable(report))
    folders = (folder for package in filter(None, broken) for folder in build_leftovers(package))
    return any(is_within(build.path, folder) for folder in folders)


def _with_consent(
    environment: Environment, reports: list[PackageReport], request: Request, consent: Consent
) -> list[tuple[PackageReport, bool]]:
    """Return each package's report, and whether it may be replaced.

    A package comes after those that it requires, since verifying it imports them.
    """
    required = {
        name for each in selected(environment, request.packages) for name in each.requirements
    }
    reports.sort(key=lambda report: canonical_name(report.name) not in required)
    plan = [describe_plan(environment, report) for report in reports if is_replaceable(report)]
    agreed = consent.packages(plan) if plan and consent.packages else request.download
    return [(report, agreed and is_replaceable(report)) for report in reports]


def _triage(machine: Machine, request: Request) -> tuple[list[Report], list[Report]]:
    """Split the environment's builds into those to repair and those to skip."""
    chosen, skipped = [], []
    for report in each(check, manifests((), machine), machine, request):
        blocked = report.error or any(finding.blocks for finding in report.findings)
        wanted = report.action or request.policy.edits or any(f.repairable for f in report.findings)
        report.action, report.ok = "", not blocked
        if (wanted or blocked) and find.belongs_to_another_user(report.path):
            note = "Skipped: it belongs to another user. Name its path to work on it anyway."
            skipped.append(Report(report.path, report.state, report.name, notes=[note]))
        elif wanted and not blocked:
            chosen.append(report)
        else:
            skipped.append(report)
    return chosen, skipped
