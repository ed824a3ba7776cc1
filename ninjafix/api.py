"""The public API. All other modules are private.

Policy keys are keyword arguments, written as in a policy file: `fix(path, gpu="A100", std=17)`.
Nothing here prints or asks.
"""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from typing import Any, Iterable, Iterator

from ninjafix.builds.stale_locks import clear_stale_locks
from ninjafix.config import load_places, load_policy
from ninjafix.intercept.reporting import collect
from ninjafix.intercept.session import Session
from ninjafix.intercept.settings import RunOptions, WheelOptions
from ninjafix.machine.machine import Invocation
from ninjafix.machine.python import find_python
from ninjafix.model.errors import NinjafixError
from ninjafix.model.findings import Finding
from ninjafix.repair.request import PackageReport, Report, Request
from ninjafix.system.files import StrPath, read_text
from ninjafix.system.wrappers import EVENTS
from ninjafix.toolchain.fetch import Fetcher
from ninjafix.toolchain.provide import WHOLE_TOOLCHAIN
from ninjafix.workflows.check import check_all, scan_all
from ninjafix.workflows.fix import Consent
from ninjafix.workflows.fix import fix as fix_all
from ninjafix.workflows.patch import PatchReport
from ninjafix.workflows.patch import patch as patch_project
from ninjafix.workflows.revert import revert_all

__all__ = ["Finding", "NinjafixError", "Report", "check", "fix", "patch", "revert", "run", "scan"]


def scan(*paths: StrPath, python: str | None = None) -> list[Report]:
    """List the builds under `paths`, or those of the environment if none are given."""
    return list(scan_all(paths, python))


def check(
    *paths: StrPath, python: str | None = None, packages: Iterable[str] = (), **policy: Any
) -> list[Report]:
    """Report what is wrong with each build, package, wheel or binary. Changes nothing."""
    request = Request(load_policy(policy), packages=_names(packages))
    return _listed(check_all(paths, python, request), named=bool(paths or request.packages))


def fix(
    *paths: StrPath,
    python: str | None = None,
    jobs: int | None = None,
    packages: Iterable[str] = (),
    download: bool = False,
    no_build: bool = False,
    dry_run: bool = False,
    **policy: Any,
) -> list[Report]:
    """Repair each build, and with `download` each package, or leave it as it was. See each `ok`."""
    request = Request(
        load_policy(policy),
        True,
        jobs=jobs,
        packages=_names(packages),
        download=download,
        wheels_from=load_places(policy),
        no_build=no_build,
        invocation=_invocation(download, python),
        dry_run=dry_run,
    )
    return _listed(
        fix_all(paths, python, request, Consent()), named=bool(paths or request.packages)
    )


def patch(folder: StrPath = ".", *, python: str | None = None, **policy: Any) -> PatchReport:
    """Find and prove a project's repairs. The report's `diff` has them, as bytes."""
    return patch_project(folder, python, Request(load_policy(policy)))


def revert(
    *paths: StrPath,
    force: bool = False,
    packages: Iterable[str] = (),
    python: str | None = None,
    all: bool = False,
    everywhere: bool = False,
    dry_run: bool = False,
) -> list[Report]:
    """Restore the builds under `paths` and the named packages, or `all` of the environment's."""
    request = Request(
        force=force, packages=_names(packages), everywhere=everywhere, dry_run=dry_run
    )
    if not (paths or request.packages or all or everywhere):
        raise TypeError("revert() needs a path, packages or all=True")
    return list(revert_all(paths, python, request))


def _invocation(allowed: bool, python: str | None) -> Invocation:
    fetcher = Fetcher(lambda: find_python(python), lambda line: None, lambda *progress: None)
    return Invocation(download=fetcher.install if allowed else None)


def _names(packages: Iterable[str]) -> tuple[str, ...]:
    return (packages,) if isinstance(packages, str) else tuple(packages)


def _listed(reports: Iterable[Report], named: bool) -> list[Report]:
    """A healthy package is listed only if it was named."""
    return [r for r in reports if named or r.action or not (r.ok and isinstance(r, PackageReport))]


@contextlib.contextmanager
def run(download: bool = False, no_build: bool = False, **policy: Any) -> Iterator[list[Report]]:
    """Repair the builds that this process starts in the block, such as torch's `load()`.

    The yielded list is filled when the block ends. `os.environ` is changed inside the block.
    """
    wheels = WheelOptions(load_places(policy), no_build)
    session = Session(
        load_policy(policy),
        sys.executable,
        RunOptions(download=download, watches=any(wheels), wheels=wheels),
        invocation=_invocation(download, sys.executable),
        fetch=WHOLE_TOOLCHAIN if download else (),
    )
    clear_stale_locks(session.machine)
    reports: list[Report] = []
    with tempfile.TemporaryDirectory(prefix="ninjafix-") as folder:
        try:
            with _environment({**session.environment, EVENTS: folder}):
                yield reports
        finally:
            reports += [report for _, report in collect(folder).reports]


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    # torch reads CUDA_HOME once, when this module is imported.
    extension: Any = sys.modules.get("torch.utils.cpp_extension")
    if extension and extension.CUDA_HOME is None:
        extension.CUDA_HOME = variables.get("CUDA_HOME")
    if extension:
        _forget_failed_builds(extension.JIT_EXTENSION_VERSIONER.entries)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _forget_failed_builds(entries: dict[str, Any]) -> None:
    """Let `load()` try again: torch builds each extension once per process, even if it failed."""
    loaded = read_text("/proc/self/maps", -1)
    if not loaded:
        return
    for name, entry in list(entries.items()):
        if f"/{name}_v{entry.version}.so" not in loaded and entry.version:
            entries[name] = entry._replace(version=entry.version - 1, hash=None)
        elif f"/{name}.so" not in loaded and not entry.version:
            del entries[name]
