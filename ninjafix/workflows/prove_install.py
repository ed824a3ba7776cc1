"""The proof for what a command under `run` has installed, or built as a wheel."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ninjafix.failures import build_dep_missing, removed_name
from ninjafix.failures.built_without_cuda import check_gpu_code
from ninjafix.failures.common.explain import explain
from ninjafix.failures.common.package_context import PackageContext
from ninjafix.failures.extension_absent import RUN_ELSEWHERE
from ninjafix.model.errors import PackageError
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual, Remedy
from ninjafix.packages.build_record import record_of
from ninjafix.packages.distribution import BINARY, Distribution
from ninjafix.packages.project import turns_cuda_off
from ninjafix.packages.source_tree import files_in
from ninjafix.packages.wheel import unpacked
from ninjafix.repair.build_output import errors_of
from ninjafix.repair.environment import Environment
from ninjafix.repair.examine_package import stops_it
from ninjafix.repair.request import PackageReport
from ninjafix.repair.verification import Verification
from ninjafix.repair.verify_package import verify_package
from ninjafix.workflows.check_packages import check_package

_TURN_CUDA_ON = Manual("Check the project's README for the option that turns its CUDA build on.")
_INSTALL_UNDER_RUN = Manual("Install this wheel under `ninjafix run`, which restores them.")
AGAIN = Manual("Build it again, without the installer's cache or old outputs.")


class Checkout(Distribution):
    """A source folder with no metadata. Its modules are those that hold compiled files."""

    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(folder / f"{name}.egg-info")
        self.name = name
        self.version = ""
        self.modules = {}
        for binary in filter(lambda path: BINARY.search(path.name), files_in(folder)):
            top = binary.with_name(binary.name.partition(".")[0])
            while top.parent != folder and top.with_name("__init__.py").is_file():
                top = top.parent
            self.modules[top.name] = top


def prove_wheel(environment: Environment, path: Path, builds_cuda: bool | None) -> PackageReport:
    try:
        with unpacked(path) as package:
            report = prove_package(environment, package, builds_cuda, AGAIN)
    except (PackageError, OSError) as error:
        report = PackageReport(path, "", path.name).with_error(error)
    if report.old_names:  # a wheel cannot carry them
        finding = removed_name.of_uses(report.old_names)._replace(remedy=_INSTALL_UNDER_RUN)
        report = replace(report, ok=False, verified=[], findings=[*report.findings, finding])
    return replace(report, path=path, old_names=[])


def prove_package(
    environment: Environment,
    package: Distribution,
    builds_cuda: bool | None,
    remedy: Remedy | None = None,
) -> PackageReport:
    """`builds_cuda`: whether its setup.py was to build CUDA sources; None if that did not run."""
    report = check_package(environment, package, remedy)
    context = environment.context(package, remedy)
    if report.error:
        return report
    if not context.torch:
        return replace(report, ok=True, findings=[], unverified=["it (torch is not installed)"])
    report.findings = [f for f in report.findings if f.code != "built-without-cuda"]
    hidden = [f for f in report.findings if f.remedy == RUN_ELSEWHERE]
    report.findings = [f for f in report.findings if f not in hidden]
    if not remedy:  # it is installed, and nothing is wrong with it
        report.notes += [f"{finding.message} {finding.fix}" for finding in hidden]
    report.ok = not any(stops_it(context, finding) for finding in report.findings)
    if report.ok:
        _check_gpu_half(context, builds_cuda, report)
    if not report.ok:
        return report
    paths = []
    if isinstance(package, Checkout):
        paths = list(dict.fromkeys(str(base.parent) for base in package.modules.values()))
    elif not (package.is_editable or str(package.root) in environment.machine.python.paths):
        paths = [str(package.root)]
    return with_import(report, context, paths)


def with_import(report: PackageReport, context: PackageContext, paths: list[str]) -> PackageReport:
    """Import the package, from `paths` if they have it, and load its code on the GPU."""
    proof = verify_package(context, paths, {})
    findings = [finding._replace(host=context.host) for finding in proof.findings]
    if proof.load_error:
        findings.append(_import_failure(context, proof))
    if proof.absent_module:
        findings.append(build_dep_missing.at_import(context, proof.absent_module))
    return replace(
        report,
        ok=proof.passed,
        findings=[*report.findings, *findings],
        verified=proof.verified if proof.passed else [],
        unverified=list(dict.fromkeys([*report.unverified, *proof.unverified])),
        old_names=proof.old_names,
    )


def _check_gpu_half(
    context: PackageContext, builds_cuda: bool | None, report: PackageReport
) -> None:
    if not (context.torch and context.torch.cuda):
        return
    if builds_cuda is None:
        ships_cuda = any(name.endswith(".cu") for name in context.package.listed_files)
        is_expected = bool(context.loadable and ships_cuda and not context.package.is_published)
        is_expected = is_expected and not turns_cuda_off(record_of(context.package).variables)
    else:
        is_expected = builds_cuda
    if not is_expected:
        return
    for finding in check_gpu_code(context):
        if not context.gpus:
            report.unverified.append(
                "it has no GPU code. If you need that, name the GPU with --gpu"
            )
        else:
            report.findings.append(
                finding._replace(
                    remedy=_TURN_CUDA_ON if builds_cuda else finding.remedy, host=context.host
                )
            )
            report.ok = False


def _import_failure(context: PackageContext, proof: Verification) -> Finding:
    message = f"{context.package} is there, but importing it fails."
    causes = explain(errors_of(proof.traceback), context.host)
    if not causes:
        return Finding("unrecognised", message, Manual("Start from this error."), proof.load_error)
    return causes[0]._replace(message=f"{message} {causes[0].message}", evidence=proof.load_error)
