"""`patch`: a project's repairs as a diff of its own files, proved on a copy."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from ninjafix.failures import slow_build
from ninjafix.failures.common.catalogue import catalogue
from ninjafix.intercept.install_kind import PACKAGE
from ninjafix.intercept.own_build import intercepted
from ninjafix.intercept.settings import RunOptions
from ninjafix.machine.installers import installers_for
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import NinjafixError, UnfitError
from ninjafix.model.policy import Policy
from ninjafix.packages.build_record import BuildRecord, record_of
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer import Installer, Wanted, working_installer
from ninjafix.packages.project import Project
from ninjafix.packages.source_tree import SourceCopy, source_hash
from ninjafix.repair.environment import Environment
from ninjafix.repair.request import Report, Request
from ninjafix.repair.source_build import BuildFailed, build_wheel
from ninjafix.sources.compat.catalogue import INTEGER_DIVISION, WRAPPERS
from ninjafix.system.diff import unified_diff
from ninjafix.system.files import StrPath, read_or_empty
from ninjafix.system.scratch import Scratch, scratch_space
from ninjafix.system.text import plural
from ninjafix.workflows.patch_files import PatchFiles
from ninjafix.workflows.prove_install import AGAIN, prove_package


@dataclass
class PatchReport(Report):
    """What `patch` found for one project. `diff` is empty unless it was proved."""

    diff: bytes = b""


def patch(folder: StrPath, python: str | None, request: Request) -> PatchReport:
    project = Path(os.path.realpath(folder))
    if not (project / "setup.py").is_file():
        raise NinjafixError(f"{folder} has no setup.py", "Name the folder that you would install.")
    report = PatchReport(project, "", Project(project).name)
    with scratch_space() as scratch:
        try:
            _Patcher(project, python, request, scratch).fill(report)
        except BuildFailed as failure:
            report.findings = failure.causes
            report.ok = False
        except UnfitError as why:
            report.notes.append(str(why))
            report.ok = False
    return report


class _Patcher:
    def __init__(self, project: Path, python: str | None, request: Request, scratch: Scratch):
        self.project = project
        self.request = request
        self.policy = request.policy._replace(no_compat=True)
        self.machine = Machine(python, self.policy)
        using = installers_for(self.machine.python.executable)
        self.installer = Installer(working_installer(using, self.machine.python), scratch)
        self.environment = Environment(self.machine, self.policy)

    def fill(self, report: PatchReport) -> None:
        first = self._record()
        for obstacle in _beyond_a_patch(first.edits):
            raise UnfitError(obstacle)
        if "numpy.distutils" in Project(self.project).setup:
            raise UnfitError(
                "No patch can hold a repair of setup.py: port it from numpy.distutils."
            )
        files = PatchFiles(self.project, self.machine, first)
        changed = files.changed(with_successors=True)
        try:
            wheel = self._build_patched(changed)
        except BuildFailed:
            if files.changed(with_successors=False) == changed:
                raise
            changed = files.changed(with_successors=False)
            wheel = self._build_patched(changed)
        repairs = [code for code in record_of(wheel).repairs if code != slow_build.CODE]
        for code in (code for code in repairs if not catalogue()[code].of_machine):
            raise UnfitError(
                f"No patch holds its repair of {code}. `ninjafix run -v` shows that repair."
            )
        builds_cuda = Project(self.project).builds_cuda
        proof = prove_package(self.environment, wheel, builds_cuda, AGAIN)
        report.ok = proof.ok
        report.findings = proof.findings
        report.verified = proof.verified
        report.unverified = proof.unverified
        report.notes = [f"Not in the patch: {note}" for note in files.notes]
        if repairs:
            note = f"Not in the patch, since they are about this machine: {', '.join(repairs)}."
            report.notes.append(f"{note} Here, still install it under `ninjafix run`.")
        if report.ok:
            base = Path(os.path.commonpath([self.project, *changed]))
            report.diff = b"".join(_diff(path, new, base) for path, new in changed.items())
            if base != self.project:
                report.notes.append(f"It changes files beside the project. Apply it in {base}.")

    def _record(self) -> BuildRecord:
        source = source_hash(self.project)
        torch = self.machine.torch
        for package in self.environment.packages:
            is_from_here = package.project and package.project.resolve() == self.project
            record = record_of(package) if is_from_here else BuildRecord()
            if record.source == source and torch and record.torch == torch.release:
                return record
        self.request.notify("Building a copy, to find its repairs.")
        return record_of(self._build({}, self.policy._replace(no_compat=False)))

    def _build_patched(self, changed: dict[Path, bytes]) -> Distribution:
        self.request.notify(f"Building a copy with {plural(len(changed), 'file')} patched.")
        return self._build(changed, self.policy)

    def _build(self, changed: dict[Path, bytes], policy: Policy) -> Distribution:
        scratch = self.installer.scratch
        copy = SourceCopy(self.project, scratch.new_folder())
        for path, new in changed.items():
            copy.write(path, new)
        options = RunOptions(PACKAGE, uv=self.installer.using.uv)
        python = self.machine.python.executable
        session = intercepted(python, options, scratch, self.request.notify, policy)
        wanted = Wanted(str(copy.project))
        return build_wheel(wanted, copy.folder, session, self.installer, self.machine)


def _diff(path: Path, new: bytes, base: Path) -> bytes:
    name = path.relative_to(base).as_posix()
    old_name = f"a/{name}" if path.exists() else "/dev/null"
    return unified_diff(old_name, f"b/{name}", read_or_empty(path), new)


def _beyond_a_patch(edits: Policy) -> Iterator[str]:
    """Without these repairs the project would build, and compute something else."""
    start = "No patch can hold the repair of {}, and without it the results are wrong. "
    for source, *_ in (*edits.virtual_targets, *edits.emulated_targets):
        yield start.format(source) + (
            "It is compiled for an older GPU's scheduling or branches: add __syncwarp() where "
            "lanes exchange data, and port the tests of __CUDA_ARCH__."
        )
    for source, _ in edits.source_flags:
        yield (
            start.format(source)
            + "Give each of its functions a return; `ninjafix check` finds them."
        )
    for source, shim in edits.shims:
        if shim == INTEGER_DIVISION:
            yield start.format(source) + 'Divide integer tensors with at::div(a, b, "trunc").'
        elif shim in WRAPPERS:
            yield start.format(source) + "Rename the project's own lerp."
