"""`scan` and `check`: describing builds without changing them."""

from dataclasses import replace
from typing import Iterator

from ninjafix.builds.build import Build
from ninjafix.builds.graph import TORCH_JIT
from ninjafix.builds.status import UNTOUCHED, status_of
from ninjafix.machine.machine import Machine
from ninjafix.repair.environment import Environment
from ninjafix.repair.examine import describe_build
from ninjafix.repair.plan import Plan
from ninjafix.repair.request import Report, Request
from ninjafix.workflows.check_packages import check_file, check_installed, is_package_file
from ninjafix.workflows.selection import Paths, each, each_own, manifests


def scan_all(paths: Paths, python: str | None) -> Iterator[Report]:
    machine = Machine(python)
    return each(scan, manifests(paths, machine), machine, Request())


def scan(build: Build, request: Request) -> Report:
    state, why = status_of(build)
    repair = build.known
    # After sealing, the manifest on disk has the generator's targets, not the binary's.
    sealed_over = repair and repair.built and not build.is_rewritten
    report = describe_build(
        build, state, Plan.make(build, request, False).edited if sealed_over else None
    )
    report.notes = [f"Why: {why}."] if why else []
    return report


def check_all(paths: Paths, python: str | None, request: Request) -> Iterator[Report]:
    """Check the named paths and packages; with neither, the environment's builds and packages."""
    machine = Machine(python, request.policy, invocation=request.invocation)
    files = list(filter(is_package_file, paths))
    folders = [p for p in paths if p not in files]
    everything = not (paths or request.packages)
    if folders:
        yield from each(_check_if_idle, manifests(folders, machine), machine, request)
    if everything:
        yield from each_own(_check_if_idle, machine, request)
    if files or request.packages or everything:
        environment = Environment(machine, request.policy)
        yield from (check_file(environment, file) for file in files)
        if request.packages or everything:
            yield from check_installed(environment, request.packages)


def _check_if_idle(build: Build, request: Request) -> Report:
    """Half of a build looks like a failed one."""
    report = check(build, request)
    if (report.findings or report.action) and build.is_running:
        note = "It is being built now. Check it again when that has ended."
        return replace(describe_build(build), notes=[note])
    return report


def check(build: Build, request: Request) -> Report:
    plan = Plan.make(build, request._replace(automatic=True))
    report = describe_build(build)
    report.findings = plan.findings
    report.ok = all(finding.advisory for finding in plan.findings)
    if plan.policy != (build.repair.policy if build.repair else plan.context.user_policy):
        plan.describe(report)
    has_binaries = all((build.directory / name).exists() for name in build.original.libraries)
    unbuilt = not (plan.context.state.is_built or has_binaries)
    if unbuilt and report.state == UNTOUCHED and report.generator == TORCH_JIT and report.ok:
        report.action = "unbuilt"
        report.notes.append("It has no binary. If its build failed, run `ninjafix fix`.")
    return report
