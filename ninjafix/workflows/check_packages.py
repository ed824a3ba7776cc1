"""`check` for installed packages, wheels and single binaries."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from ninjafix.failures import wheel_unfit
from ninjafix.machine.binaries import read_binary
from ninjafix.model.errors import PackageError
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual, Remedy, ReplacePackage
from ninjafix.packages.backup import FINISHING, PENDING, backups_in
from ninjafix.packages.distribution import BINARY, Distribution, module_path
from ninjafix.packages.origin import unmet_torch_requirement
from ninjafix.packages.site import refuse_if_managed, site_for
from ninjafix.packages.wheel import unpacked
from ninjafix.repair.environment import Environment
from ninjafix.repair.examine_package import examine_package
from ninjafix.repair.request import PackageReport, Report
from ninjafix.system.files import StrPath, open_regular
from ninjafix.workflows.package_plan import unrepaired

_OTHER_FILE = Manual(
    "Get a build for this torch, Python and GPU, or build it from source under `ninjafix run`."
)


def is_package_file(path: StrPath) -> bool:
    name = os.fspath(path).lower()
    return bool(name.endswith(".whl") or BINARY.search(name)) and not os.path.isdir(path)


def check_installed(environment: Environment, names: Sequence[str] = ()) -> list[PackageReport]:
    reports = [_check_where_it_lies(environment, each) for each in environment.select(names)]
    backups = (b for site in environment.machine.python.paths for b in backups_in(Path(site)))
    for backup in (backup for backup in backups if backup.state in (PENDING, FINISHING)):
        message = f"A command that replaces {backup.name} is running, or was interrupted."
        remedy = Manual(
            "If it was interrupted, this puts the old files back:",
            ("ninjafix", "revert", "--package", backup.name, *environment.machine.python_option),
        )
        report = PackageReport(backup.folder, "", backup.name, ok=False)
        reports.append(replace(report, findings=[Finding("repair-outdated", message, remedy)]))
    return reports


def _check_where_it_lies(environment: Environment, package: Distribution) -> PackageReport:
    """It is not called repairable where `fix` may not write, or has no installer."""
    report = check_package(environment, package)
    python = environment.machine.python
    try:
        if is_replaceable(report):
            site_for(package, python)
            refuse_if_managed(python, environment.installer_of(package))
    except PackageError as error:
        return unrepaired(report, Manual(f"{error}. {error.tip}"))
    return report


def is_replaceable(report: Report) -> bool:
    return any(isinstance(finding.remedy, ReplacePackage) for finding in report.findings)


def check_package(
    environment: Environment, package: Distribution, remedy: Remedy | None = None
) -> PackageReport:
    bases = [
        base
        for base in package.modules.values()
        if any(base in binary.parents for binary in package.binaries)
    ]
    report = PackageReport(
        next(iter(bases), package.info), "", package.name, version=package.version
    )
    try:
        package.record  # noqa: B018  # raises if it is damaged
        report.findings = examine_package(environment.context(package, remedy))
    except (PackageError, OSError) as error:
        return report.with_error(error)
    return replace(report, ok=all(finding.advisory for finding in report.findings))


def check_file(environment: Environment, given: StrPath) -> PackageReport:
    path = Path(os.path.abspath(given))
    try:
        open_regular(path).close()
        report = (
            _check_wheel(environment, path)
            if path.suffix.lower() == ".whl"
            else _check_binary(environment, path)
        )
    except (PackageError, OSError) as error:
        report = PackageReport(path, "", path.name).with_error(error)
    return replace(report, path=path)


def _check_wheel(environment: Environment, path: Path) -> PackageReport:
    with unpacked(path) as package:
        machine = environment.machine
        unfit = list(wheel_unfit.in_wheel(path, machine.python, machine.host()))
        if unfit:
            return PackageReport(
                path, "", package.name, version=package.version, findings=unfit, ok=False
            )
        report = check_package(environment, package, _OTHER_FILE)
        unmet = unmet_torch_requirement(package, machine.torch, machine.python)
    if unmet and report.ok:
        report.notes.append(f"Install it with --no-deps, or pip will replace your torch: {unmet}")
    return report


def _check_binary(environment: Environment, path: Path) -> PackageReport:
    real = os.path.realpath(path)
    for package in environment.packages:
        if any(
            binary.name == path.name and os.path.realpath(binary) == real
            for binary in package.binaries
        ):
            return check_package(environment, package)
    if read_binary(path, gpu_code=False) is None:
        raise PackageError(f"{path} is truncated, or is not a library for this system")
    return check_package(environment, LooseBinary(path), _OTHER_FILE)


class LooseBinary(Distribution):
    """A binary that belongs to no installed distribution, seen as a distribution of its own."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.name = path.name
        self.version = ""
        self.binaries = [path]
        self.modules = {module_path(path).name: module_path(path)}
