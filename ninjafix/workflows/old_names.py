"""Making the removed Python names that a project was given last, and taking them away again."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Sequence

from ninjafix.failures import removed_name
from ninjafix.machine.machine import Machine
from ninjafix.model.advice import render
from ninjafix.model.errors import NinjafixError, describe
from ninjafix.model.remedies import Manual
from ninjafix.packages.distribution import Distribution, canonical_name
from ninjafix.packages.saved_names import SavedNames, save_names, saved_names
from ninjafix.repair.environment import Environment
from ninjafix.repair.request import PLANNED, RESTORED, FolderReport, PackageReport, Request
from ninjafix.sources.name_uses import Use, names_in_file
from ninjafix.system.files import is_within
from ninjafix.workflows.prove_install import with_import
from ninjafix.workflows.selection import Paths


def keep_names(machine: Machine, uses: Sequence[Use]) -> Iterator[PackageReport]:
    """Yield a report for each project."""
    for project in dict.fromkeys(use.project for use in uses):
        own = [use for use in uses if use.project == project]
        report = replace(_report(project), action=RESTORED, findings=[removed_name.of_uses(own)])
        if not os.path.exists(own[0].file):
            yield report  # an installer's temporary copy, which needed them only for its build
            continue
        try:
            saved = save_names(machine.python, project)
        except (NinjafixError, OSError) as error:
            note = f"That holds only under `ninjafix run`: {describe(error)}."
            yield replace(report, ok=False, notes=[note])
            continue
        undo = ("ninjafix", "revert", *_as_arguments(project), *machine.python_option)
        note = str(
            render(Manual(f"{saved.file.name} in site-packages does that. To undo it:", undo))
        )
        yield replace(report, sealed=True, notes=[note])


def _report(project: str) -> PackageReport:
    kind = FolderReport if os.path.isabs(project) else PackageReport
    return kind(Path(project), "", os.path.basename(project))


def _as_arguments(project: str) -> tuple[str, ...]:
    return (project,) if os.path.isabs(project) else ("--package", project)


def suspects(environment: Environment, names: Sequence[str]) -> dict[str, Distribution]:
    """Return the packages that may need old names: the named ones, or those with GPU code."""
    if environment.policy.no_compat:
        return {}
    if names:
        return {each.name: each for each in environment.select(names)}
    packages = [*environment.select(), *filter(_ships_cuda, environment.packages)]
    return {each.name: each for each in packages if each.key != "torch" and _old_names_in(each)}


def _ships_cuda(package: Distribution) -> bool:
    return ".cu," in package.read("RECORD")


def _old_names_in(package: Distribution) -> list[str]:
    files = (file for file in package.files if file.endswith(".py"))
    return sorted({name for file in files for name in names_in_file(file)})


def plan_names(environment: Environment, report: PackageReport) -> Iterator[PackageReport]:
    """Only an import shows which names a package needs, and a dry run makes none."""
    package = environment.require(report.name)
    saved = {each.project for each in saved_names(environment.machine.python.site_packages)}
    names = _old_names_in(package) if saved.isdisjoint(package.modules) else []
    if names:
        note = f"Would import it, and restore what it then lacks of: {', '.join(names)}."
        report = replace(report, action=PLANNED, notes=[*report.notes, note])
    yield report


def restore_names(environment: Environment, report: PackageReport) -> Iterator[PackageReport]:
    """Import a package that is otherwise healthy, and keep the names that this needs."""
    context = environment.context(environment.require(report.name))
    proved = with_import(report, context, [])
    kept = list(keep_names(context.machine, proved.old_names))
    for each in kept:
        each.verified = proved.verified
        each.unverified = proved.unverified
    if not proved.ok:
        report = proved
    if report.action or report.findings or not kept:
        yield report
    yield from kept


def revert_names(
    machine: Machine, sites: Sequence[str], paths: Paths, request: Request
) -> Iterator[PackageReport]:
    """Remove those of the named folders and packages; with neither, all."""
    found = saved_names(sites)
    if found and (paths or request.packages):
        environment = Environment(machine, request.policy)
        found = [each for each in found if _is_named(each, paths, request.packages, environment)]
    for saved in found:
        report = _report(saved.project)
        if request.dry_run:
            yield replace(report, action=PLANNED, notes=["Would take its old Python names away."])
            continue
        try:
            saved.remove()
            yield replace(report, action="reverted", notes=["Took its old Python names away."])
        except OSError as error:
            yield report.with_error(error)


def _is_named(
    saved: SavedNames, paths: Paths, names: Sequence[str], environment: Environment
) -> bool:
    packages = list(filter(None, map(environment.find, names)))
    if os.path.isabs(saved.project):
        folders = [*paths, *filter(None, (each.project for each in packages))]
        return any(is_within(saved.project, folder) for folder in folders)
    is_module = any(saved.project in each.modules for each in packages)
    return is_module or canonical_name(saved.project) in map(canonical_name, names)
