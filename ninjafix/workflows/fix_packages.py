"""`fix` for installed packages: find a wheel and prove it, then swap it in."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from ninjafix.builds import index
from ninjafix.failures import lock_outdated
from ninjafix.intercept.install_kind import PACKAGE
from ninjafix.intercept.own_build import intercepted
from ninjafix.intercept.settings import RunOptions, WheelOptions
from ninjafix.machine.machine import Machine
from ninjafix.model.advice import render
from ninjafix.model.errors import DownloadError, NinjafixError, PackageError
from ninjafix.model.findings import merged
from ninjafix.model.remedies import Manual, Rebuild
from ninjafix.packages.backup import lock_of, new_backup
from ninjafix.packages.candidates import Limits
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer import Installer
from ninjafix.packages.installer_rules import InstallerRules
from ninjafix.packages.origin import Origin, origin_of
from ninjafix.packages.published import Publishers
from ninjafix.packages.site import site_for
from ninjafix.packages.swap import EditConflict, Swap, identity
from ninjafix.repair import build_output
from ninjafix.repair.environment import Environment
from ninjafix.repair.replacement import Replacement, ReplacementSearch
from ninjafix.repair.request import PLANNED, PackageReport, Request
from ninjafix.system.scratch import scratch_space
from ninjafix.system.text import encode
from ninjafix.workflows import package_plan
from ninjafix.workflows.check_packages import (
    check_installed,
    check_package,
    is_replaceable,
)
from ninjafix.workflows.package_recovery import locked, recover, unsettled


def check_between_replacements(machine: Machine, request: Request) -> list[PackageReport]:
    """Check the packages. If another command starts to replace one, wait and check again."""
    sites = machine.python.own_sites
    while True:
        recover(sites, request)
        reports = check_installed(Environment(machine, request.policy), request.packages)
        if request.dry_run or not any(lock_of(site).is_ours for site in unsettled(sites)):
            return reports


def fix_package(machine: Machine, request: Request, report: PackageReport) -> PackageReport:
    """Replace a package that `check` reported as broken."""
    try:
        with scratch_space() as scratch:
            # Read it again: an earlier repair, or another command, may have changed it.
            recover(machine.python.own_sites, request)
            environment = Environment(machine, request.policy)
            package = environment.require(report.name)
            report = check_package(environment, package)
            if not is_replaceable(report):
                return report
            installer = Installer(environment.installer_of(package), scratch)
            site = site_for(package, machine.python)
            wheels = WheelOptions(request.wheels_from, request.no_build)
            options = RunOptions(PACKAGE, download=True, uv=installer.using.uv, wheels=wheels)
            search = new_search(environment, package, site, installer, options, request)
            if request.dry_run:
                return _plan(search, report, request)
            return carry_out(search, report, request)
    except (NinjafixError, OSError) as error:
        return package_plan.unrepaired(report, Manual("It was not replaced.")).with_error(error)


def new_search(
    environment: Environment,
    package: Distribution,
    site: Path,
    installer: Installer,
    options: RunOptions,
    request: Request,
) -> ReplacementSearch:
    python = environment.machine.python.executable
    rules = InstallerRules(installer, options.index_options)
    places = options.wheels.places
    publishers = Publishers(places, options.download, rules, environment.machine, request.notify)
    if origin_of(package) is Origin.INDEX:  # its candidates have them already
        options = options._replace(wheels=options.wheels._replace(places=()))
    intercept = partial(intercepted, python, options, installer.scratch, request.notify)
    no_build = options.wheels.no_build
    return ReplacementSearch(environment, package, site, publishers, intercept, no_build)


def _plan(search: ReplacementSearch, report: PackageReport, request: Request) -> PackageReport:
    """Only with `download` may the indexes be asked which wheel or source it would be."""
    plan = package_plan.before_asking(search.environment, search.package, request)
    try:
        if request.download:
            found = search.first_candidate()
            if not found:
                return package_plan.none_found(search, report)
            plan = package_plan.after_asking(search.package, *found, request)
    except EditConflict as conflict:
        return package_plan.edit_in_the_way(conflict, report)
    return replace(report, ok=True, action=PLANNED, notes=[plan])


def carry_out(
    search: ReplacementSearch, report: PackageReport, request: Request, limits: Limits | None = None
) -> PackageReport:
    """With `limits`, the user's command has just installed the package, so no backup is kept."""
    before = identity(search.package)
    try:
        try:
            new = search.find_replacement(limits)
        except FileNotFoundError:  # another command may have replaced the files that it reads
            with locked(search.site, request):
                if identity(Distribution(search.package.info)) == before:
                    raise
                return _after_another(search, request)
        if not new:
            return _failed(search, package_plan.none_found(search, report))
        if new.wheel.version != search.package.version and new.candidate.wheel:
            request.notify(package_plan.version_change(search.package, new.wheel, new.dependencies))
        with locked(search.site, request):
            if identity(Distribution(search.package.info)) != before:
                return _after_another(search, request)
            swap = search.swap(new.wheel, new.dependencies)  # with any edit since the proof
            backup = new_backup(search.site, search.package.name)
            index.remember_site(search.site)
            backup.swap(swap.journal, swap.sources)
            if _is_still_broken(search):
                backup.revert()
                raise PackageError(f"{search.package} was still broken after the swap")
            if limits and not swap.overwritten:
                backup.discard()
    except EditConflict as conflict:
        return _failed(search, package_plan.edit_in_the_way(conflict, report))
    except DownloadError as error:
        search.candidates.errors.append(error)
        return _failed(search, package_plan.none_found(search, report))
    return _replaced(search, report, new, swap)


def _is_still_broken(search: ReplacementSearch) -> bool:
    """The proof was of a preview. The rules can tell cheaply that it was a true one."""
    first = [] if str(search.site) in search.machine.python.paths else [str(search.site)]
    environment = Environment(search.machine, search.environment.policy, first)
    package = environment.find(search.package.name)
    return not package or is_replaceable(check_package(environment, package))


def _after_another(search: ReplacementSearch, request: Request) -> PackageReport:
    environment = Environment(search.machine, request.policy)
    report = check_package(environment, environment.require(search.package.name))
    if not report.ok:
        raise PackageError(f"{report.name} was changed while it was being repaired", "Try again.")
    return replace(report, notes=["Another command has replaced it meanwhile."])


def _failed(search: ReplacementSearch, report: PackageReport) -> PackageReport:
    log = build_output.save(report, ".log", encode(search.installer.log))
    return replace(report, action="rolled back", log=log, notes=[f"{search.package} is unchanged."])


def _replaced(
    search: ReplacementSearch, report: PackageReport, new: Replacement, swap: Swap
) -> PackageReport:
    old = search.package
    version = old.version if old.is_editable else new.wheel.version
    what = f"Rebuilt {old} from source."
    if new.candidate.wheel:
        what = f"Reinstalled {old} from {new.candidate.place}."
    if version != old.version:
        what = f"The version changed: {old} is now {version}."
    undo = ("ninjafix", "revert", "--package", old.name, *search.machine.python_option)
    notes = [str(render(Manual(f"{what} To undo it:", undo)))]
    if new.unknown_options:
        notes.append(new.unknown_options)
    if new.dependencies:
        notes.append(f"Also installed, for it: {', '.join(map(str, new.dependencies))}.")
    if swap.edits:
        notes.append(f"Your edits stay in {', '.join(swap.edits)}.")
    if swap.overwritten:
        names = ", ".join(swap.overwritten)
        notes.append(f"It also replaced these, which the undo brings back: {names}.")
    if not (old.is_editable or os.path.samefile(search.site, old.root)):
        notes.append(f"The old one stays in {old.root}, for the other environments that see it.")
    done = Rebuild("Replaced the package.")
    findings = [
        finding._replace(remedy=done) if finding.repairable else finding._replace(advisory=True)
        for finding in report.findings
    ]
    left_to_do = list(new.left_to_do)
    if version != old.version:
        left_to_do += lock_outdated.after_replacing(old.name, version, search.machine.python.prefix)
    return replace(
        report,
        action="replaced",
        version=version,
        ok=all(finding.advisory for finding in left_to_do),
        findings=merged(findings, left_to_do),
        verified=new.verification.verified,
        unverified=new.verification.unverified,
        notes=notes,
    )
