"""`fix`: choosing the builds that need a repair, and repairing each of them."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Iterator, NamedTuple

from ninjafix.builds import find
from ninjafix.builds.build import Build
from ninjafix.machine.machine import Invocation, Machine
from ninjafix.packages.distribution import canonical_name
from ninjafix.packages.source_tree import build_outputs
from ninjafix.repair.environment import Environment
from ninjafix.repair.rebuild import rebuild
from ninjafix.repair.request import PLANNED, PackageReport, Report, Request
from ninjafix.system.files import is_within
from ninjafix.system.text import plural
from ninjafix.workflows import package_plan
from ninjafix.workflows.check import check
from ninjafix.workflows.check_packages import is_replaceable
from ninjafix.workflows.fix_packages import check_between_replacements, fix_package
from ninjafix.workflows.old_names import plan_names, restore_names, suspects
from ninjafix.workflows.selection import Paths, each, each_own, named_manifests


class Consent(NamedTuple):
    """How to ask the user before anything is changed. The defaults ask nothing."""

    builds: Callable[[list[Report]], None] = lambda chosen: None  # raises to refuse
    packages: Callable[[list[str]], bool] | None = None  # gets the plan; None: as `download` says


def fix(paths: Paths, python: str | None, request: Request, consent: Consent) -> Iterator[Report]:
    """Repair the named paths and packages; with neither, the environment's builds and packages."""
    # While builds are only chosen, a download counts as a repair but is not started.
    invocation = (
        Invocation(download=lambda remedy: False) if request.download else request.invocation
    )
    places = (word for place in request.wheels_from for word in ("--wheels-from", place))
    wheel_options = (*places, "--no-build") if request.no_build else tuple(places)
    invocation = invocation._replace(wheel_options=wheel_options)
    machine = Machine(python, request.policy, invocation=invocation)
    everything = not (paths or request.packages)
    has_packages = everything or request.packages
    checked = check_between_replacements(machine, request) if has_packages else []
    chosen, skipped = _triage(machine, request) if everything else ([], [])
    environment = Environment(machine, request.policy)
    chosen = [report for report in chosen if not _is_rebuilt_with(report, checked, environment)]
    if not request.dry_run:
        consent.builds(chosen)
    packages = _with_consent(environment, checked, request, consent) if checked else []
    found = named_manifests(paths) if paths else [report.path for report in chosen]
    yield from skipped
    if request.dry_run:
        yield from each(_plan, found, machine, request)
    else:
        builder = Machine(python, request.policy, True, request.invocation)
        yield from each(rebuild, found, builder, request, paths)
    done = (fix_package(machine, request, r) if agreed else r for r, agreed in packages)
    yield from _with_old_names(machine, request, done) if has_packages else ()


def _with_old_names(
    machine: Machine, request: Request, done: Iterator[PackageReport]
) -> Iterator[PackageReport]:
    environment = Environment(machine, request.policy)
    waiting = suspects(environment, request.packages)
    restore = plan_names if request.dry_run else restore_names
    for report in done:
        if waiting.pop(report.name, None) and report.ok:
            yield from restore(Environment(machine, request.policy), report)
        else:
            yield report
    for package in waiting.values():
        untouched = PackageReport(package.info, "", package.name, version=package.version)
        yield from restore(environment, untouched)


def _plan(build: Build, request: Request) -> Report:
    report = check(build, request)
    if any(finding.blocks for finding in report.findings):
        return replace(report, action="", ok=False)
    if not (report.action or report.added or report.removed or report.findings):
        return report
    files = plural(len(build.original.sources), "source file")
    return replace(report, action=PLANNED, ok=True, notes=[f"Would build it, from {files}."])


def _is_rebuilt_with(
    build: Report, packages: list[PackageReport], environment: Environment
) -> bool:
    """Whether this is the `build/` folder of a broken package, which its repair does not use."""
    broken = (environment.find(report.name) for report in packages if is_replaceable(report))
    projects = filter(None, (package.project for package in filter(None, broken)))
    folders = (folder for project in projects for folder in build_outputs(project))
    return any(is_within(build.path, folder) for folder in folders)


def _with_consent(
    environment: Environment, reports: list[PackageReport], request: Request, consent: Consent
) -> list[tuple[PackageReport, bool]]:
    """Return each package's report, and whether it may be replaced.

    A package comes after those that it requires, since verifying it imports them.
    """
    required = {
        name for each in environment.select(request.packages) for name in each.required_names
    }
    reports.sort(key=lambda report: canonical_name(report.name) not in required)
    broken = [report for report in reports if report.findings and environment.find(report.name)]
    packages = {report.name: environment.require(report.name) for report in broken}
    replaceable = [packages[report.name] for report in broken if is_replaceable(report)]
    plan = [package_plan.before_asking(environment, package, request) for package in replaceable]
    way_back = package_plan.way_back(environment, list(packages.values()))
    if way_back:
        request.notify(way_back)
    if request.dry_run:
        agreed = True
    else:
        agreed = consent.packages(plan) if plan and consent.packages else request.download
    return [(report, agreed and is_replaceable(report)) for report in reports]


def _triage(machine: Machine, request: Request) -> tuple[list[Report], list[Report]]:
    """Split the environment's builds into those to repair and those to skip."""
    chosen = []
    skipped = []
    for report in each_own(check, machine, request):
        blocked = report.error or any(finding.blocks for finding in report.findings)
        wanted = report.action or request.policy.edits or any(f.repairable for f in report.findings)
        report.action = ""
        report.ok = not blocked
        if (wanted or blocked) and find.belongs_to_another_user(report.path):
            note = "Skipped: it belongs to another user. Name its path to work on it anyway."
            skipped.append(Report(report.path, report.state, report.name, notes=[note]))
        elif wanted and not blocked:
            chosen.append(report)
        else:
            skipped.append(report)
    return chosen, skipped
