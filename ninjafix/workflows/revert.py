"""`revert`: restoring the generator's manifest and the binary from before the repair."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterator

from ninjafix.builds import index
from ninjafix.builds.build import Build
from ninjafix.builds.journal import is_interrupted, restore_files
from ninjafix.builds.records import Snapshot, State
from ninjafix.builds.status import UNTOUCHED, status_of
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import InUseError, NinjafixError
from ninjafix.repair.apply import locked_build
from ninjafix.repair.request import PLANNED, Report, Request
from ninjafix.system.digest import digest
from ninjafix.system.files import is_in_use, read_or_empty, write_file
from ninjafix.system.text import plural
from ninjafix.workflows.old_names import revert_names
from ninjafix.workflows.revert_packages import revert_packages, sites_to_revert
from ninjafix.workflows.selection import Paths, each, is_of_another, touched_manifests


def revert_all(paths: Paths, python: str | None, request: Request) -> Iterator[Report]:
    """Revert the named paths and packages; with neither, all that is this environment's."""
    machine = Machine(python)
    everything = not (paths or request.packages)
    if paths or everything:
        found = touched_manifests(paths, machine)
        if everything and not request.everywhere:
            own = [path for path in found if not is_of_another(path, machine)]
            if len(own) < len(found):
                others = plural(len(found) - len(own), "repaired build")
                request.notify(f"Left {others} of other environments. To revert all: --everywhere")
            found = own
        yield from each(_plan if request.dry_run else revert, found, machine, request, paths)
    if request.packages or everything:
        yield from revert_packages(machine, request)
    yield from revert_names(machine, sites_to_revert(machine, request), paths, request)


def _plan(build: Build, request: Request) -> Report:
    report = Report(build.path, status_of(build).state, build.path.parent.name)
    if build.repairs or is_interrupted(build.store):
        if build.repairs:
            _manifests(build, request.force)
        report.action = PLANNED
        report.notes = ["Would restore its manifest, and its binary from before the repair."]
    return report


def revert(build: Build, request: Request) -> Report:
    report = Report(build.path, UNTOUCHED, build.path.parent.name)
    if build.store.exists or build.store.leftovers() or build.lock.is_ours:
        interrupted = is_interrupted(build.store)
        with locked_build(build, request) as build:
            if build.repairs:
                report.notes = _undo(build, request.force)
            report.action = "reverted" if build.repairs or interrupted else ""
            build.store.remove_unused()
    index.forget(build.path)
    return report


def _undo(build: Build, force: bool) -> list[str]:
    """Undo a repair. To survive a crash, each step is repeatable and the record goes last."""
    store = build.store
    state = build.state
    originals, foreign = _manifests(build, force)
    outputs = {output for each in build.repairs for output in each.outputs}
    before = {output: state.before.get(output, Snapshot(None)) for output in sorted(outputs)}
    for output, sealed in state.seals.items():
        if output in before and sealed.saved and sealed.saved.stamp == before[output].stamp:
            before[output] = sealed.saved  # an object that the repair only moved
    for path in map(build.absolute, before):
        if is_in_use(path):
            raise InUseError(path)
    graph = build.readable
    changed = restore_files(store, before, graph.log_dir if graph else build.directory, state.seals)
    notes = [f"The manifest that was here is kept as {_keep_copy(path)}" for path in foreign]
    for path, data in originals.items():
        write_file(path, data, keep_time=bool(graph and graph.regeneration))
    store.save(
        State(
            [each for each in state.repairs if each not in build.repairs],
            {output: old for output, old in state.before.items() if output not in outputs},
            {output: seal for output, seal in state.seals.items() if output not in outputs},
        )
    )
    restored = [path.name for path in originals] + [
        o for o in changed if state.before.get(o, Snapshot(None)).blob
    ]
    deleted = len([output for output in changed if not before[output].is_kept])
    done = [f"Restored {', '.join(restored)}."] if restored else []
    if deleted:
        done.append(f"Deleted {plural(deleted, 'file')} built since the repair.")
    return [" ".join(done), *notes] if done else notes


def _manifests(build: Build, force: bool) -> tuple[dict[Path, bytes], list[Path]]:
    """Return the originals to write back, and the files that someone else has changed."""
    repair = build.known or build.repairs[-1]
    originals = {}
    foreign = []
    for name, (original, rewritten) in repair.files.items():
        now = digest(read_or_empty(build.directory / name))
        if now != original:
            path = build.store.writable_path(name, follow=True)
            originals[path] = build.store.blob(original).read_bytes()
            if now != rewritten and os.path.exists(path):
                foreign.append(path)
    if foreign and not force:
        raise NinjafixError(
            f"{foreign[0]} is neither the generator's original nor ninjafix's rewrite",
            "Someone has changed it since. To revert anyway and keep a copy of it, add --force.",
        )
    return originals, foreign


def _keep_copy(path: Path) -> Path:
    data = path.read_bytes()
    copy = path.with_name(f"{path.name}.{digest(data)[:8]}.kept")
    write_file(copy, data)
    return copy
