"""The options of a workflow, and its report for each build."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable, NamedTuple, TypeVar

from ninjafix.machine.machine import Invocation
from ninjafix.model.errors import ManifestError, describe
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from ninjafix.sources.name_uses import Use

PLANNED = "planned"  # the action of a dry run
RESTORED = "restored"  # a project was given removed Python names
_CORRECT_MANIFEST = "Correct that line, or delete the file so that it is regenerated."

R = TypeVar("R", bound="Report")


class Request(NamedTuple):
    policy: Policy = Policy()
    automatic: bool = False  # also apply the remedies of the rules
    force: bool = False
    download: bool = False  # the user allows use of the network
    wheels_from: tuple[str, ...] = ()
    no_build: bool = False  # of packages
    invocation: Invocation = Invocation()
    packages: tuple[str, ...] = ()  # work only on these installed distributions
    dry_run: bool = False
    everywhere: bool = False  # revert in other environments too
    allow_outside: bool = False
    break_lock: bool = False
    ninja: str | None = None
    ninja_arguments: tuple[str, ...] = ()
    jobs: int | None = None
    clean: bool = False
    # The generator called our ninja wrapper and is waiting. It may hold its own lock.
    intercepted: bool = False
    notify: Callable[[str], None] = lambda line: None
    progress: Callable[[int, int, float], None] = lambda finished, total, seconds: None


@dataclass
class Report:
    """What happened to one build."""

    path: Path  # of its manifest
    state: str
    name: str = ""
    generator: str = ""
    environment: str = ""
    torch: str = ""
    targets: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    ok: bool = True
    action: str = ""  # what was done: rewritten, built, reverted, rolled back; empty for nothing
    removed: list[str] = field(default_factory=list)  # flags
    added: list[str] = field(default_factory=list)
    verified: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    sealed: bool = False
    notes: list[str] = field(default_factory=list)
    log: Path | None = None
    error: str = ""  # why the build could not be read or locked

    # For `--diff` and the ninja wrapper; not in the JSON.
    files: dict[Path, tuple[bytes, bytes]] = field(default_factory=dict, repr=False)
    output: str = field(default="", repr=False)
    repairs: list[str] = field(default_factory=list, repr=False)  # in short, for `run`

    def with_error(self: R, error: Exception) -> R:
        tip = getattr(error, "tip", "")
        report = replace(self, ok=False, error=describe(error))
        if isinstance(error, ManifestError):
            remedy = Manual(tip or _CORRECT_MANIFEST)
            return replace(report, findings=[Finding("manifest-invalid", report.error, remedy)])
        return replace(report, notes=[*self.notes, tip]) if tip else report

    def as_json(self) -> dict[str, object]:
        plain = {
            key: value
            for key, value in vars(self).items()
            if key not in ("files", "output", "repairs")
        }
        return {
            **plain,
            "path": str(self.path),
            "log": self.log and str(self.log),
            "findings": [finding.as_json() for finding in self.findings],
        }


@dataclass
class PackageReport(Report):
    """What happened to one installed package, wheel or binary file."""

    version: str = ""
    old_names: list[Use] = field(default_factory=list, repr=False)  # that its import needed

    def as_json(self) -> dict[str, object]:
        keys = "name version path ok findings action verified unverified notes log error"
        return {key: value for key, value in super().as_json().items() if key in keys.split()}


class FolderReport(PackageReport):
    """What happened to a folder of Python code, which need not be installed."""
