"""Selecting the builds that a command works on, and running a workflow on each."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Callable, Iterator, Sequence

from ninjafix.builds import find, index
from ninjafix.builds.build import Build
from ninjafix.builds.lock import STALE, UNKNOWN
from ninjafix.builds.owner import is_anothers
from ninjafix.builds.status import UNREADABLE
from ninjafix.builds.store import FOLDER
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import NinjafixError
from ninjafix.repair.examine import describe_build, open_build
from ninjafix.repair.request import Report, Request
from ninjafix.system.cache import clear_caches
from ninjafix.system.files import StrPath, is_within
from ninjafix.system.text import plural

Paths = Sequence[StrPath]
Workflow = Callable[[Build, Request], Report]

_ANOTHERS = "of another environment"


def manifests(paths: Paths, machine: Machine) -> list[Path]:
    """Return the manifests under `paths`, or those of the environment if none are given."""
    return find.find_manifests(paths or find.environment_roots(machine.python))


def named_manifests(paths: Paths) -> list[Path]:
    found = find.find_manifests(paths)
    if not found:
        raise NinjafixError(
            f"no build.ninja under {', '.join(map(str, paths))}",
            "`ninjafix scan` lists the builds. pip deletes its own: use `ninjafix run -- pip ...`.",
        )
    return found


def touched_manifests(paths: Paths, machine: Machine) -> list[Path]:
    """Return the manifests that may have backups. With no `paths`, use the index and a search."""
    found = manifests(paths, machine) + ([] if paths else index.manifests())
    for directory in filter(os.path.isdir, (os.path.abspath(path) for path in paths)):
        found += find.stored_manifests(Path(directory))
    if paths:
        return find.unique(found)
    touched = [path for path in found if os.path.lexists(find.ninja_directory(path) / FOLDER)]
    return [p for p in find.unique(touched) if not find.belongs_to_another_user(p)]


def each(
    workflow: Workflow, found: Sequence[Path], machine: Machine, request: Request, named: Paths = ()
) -> Iterator[Report]:
    """Run a workflow on each manifest. An error becomes a report, and the others continue.

    `named` are the paths that the user typed: a linked manifest under them may be written.
    """
    clear_caches()
    for path in found:
        try:
            build = open_build(path, machine, request)
            if any(is_within(path, given) for given in named):
                build.store.allow(os.path.realpath(path))
            yield workflow(build, request)
        except (NinjafixError, OSError) as error:
            yield Report(path, _state(path, machine), path.parent.name).with_error(error)


def each_own(workflow: Workflow, machine: Machine, request: Request) -> Iterator[Report]:
    """Like `each`, for this environment's builds. For a Python with no torch, for all."""

    def if_own(build: Build, request: Request) -> Report:
        is_foreign = machine.torch and build.torch and is_anothers(build)
        # A dead lock in a shared cache stops every environment.
        if is_foreign and build.lock.status().verdict not in (STALE, UNKNOWN):
            return Report(build.path, _ANOTHERS)
        return workflow(build, request)

    others = 0
    for report in each(if_own, manifests((), machine), machine, request):
        if report.state == _ANOTHERS:
            others += 1
        else:
            yield report
    if others:
        left = plural(others, "build")
        request.notify(f"Left out {left} of other environments. For those, give --python.")


def _state(path: Path, machine: Machine) -> str:
    try:
        return describe_build(Build(path, machine)).state
    except (NinjafixError, OSError):
        return UNREADABLE


def is_of_another(manifest: Path, machine: Machine) -> bool:
    """One that cannot be opened stays in, so that its error is shown."""
    try:
        return is_anothers(Build(manifest, machine))
    except (NinjafixError, OSError):
        return False
