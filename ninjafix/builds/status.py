"""The state of a build: untouched, rewritten, repaired or outdated."""

from __future__ import annotations

import os
from typing import NamedTuple

from ninjafix.builds.build import Build
from ninjafix.builds.freshness import why_stale
from ninjafix.builds.graph import BuildGraph
from ninjafix.builds.inputs import changed_files
from ninjafix.builds.journal import is_interrupted
from ninjafix.builds.ninja import Ninja, is_active
from ninjafix.builds.records import Built, Repair
from ninjafix.builds.seal import is_intact
from ninjafix.manifest.parser import parse
from ninjafix.model.errors import ManifestError
from ninjafix.system.wrappers import real_program

UNTOUCHED = "untouched"
REWRITTEN = "rewritten"
REPAIRED = "repaired"
OUTDATED = "outdated"
UNREADABLE = "unreadable"


class Status(NamedTuple):
    state: str
    why: str = ""


def status_of(build: Build) -> Status:
    repair = build.known
    if is_interrupted(build.store):
        return Status(OUTDATED, "a ninjafix command is running here, or was interrupted")
    if not build.repair:
        return Status(UNTOUCHED)
    if not repair:
        return Status(OUTDATED, _changed_commands(build, build.repair))
    if not repair.built and build.is_rewritten:
        return Status(REWRITTEN)
    if not (repair.built and (build.is_rewritten or not repair.built.unsealed)):
        return Status(OUTDATED, "the generator has written its own manifest again")
    why = _why_outdated(build, repair, repair.built)
    return Status(OUTDATED if why else REPAIRED, why)


def _why_outdated(build: Build, repair: Repair, built: Built) -> str:
    torch = build.torch
    if torch and torch.release != built.torch:
        return f"torch has changed from {built.torch or 'none'} to {torch.release}"
    if built.unsealed:
        return why_stale(build.current, build.torch_files)
    ninja = real_program("ninja") if is_active(torch) else None
    if ninja and built.log_version and Ninja(ninja).log_version != built.log_version:
        return f"{ninja} uses a different log format than the ninja that built the repair"
    why = why_stale(build.original, build.torch_files)
    if why:
        return why
    for output in build.original.outputs:
        sealed = build.state.seals.get(output)
        if not (sealed and is_intact(build.directory / output, sealed)):
            return f"{output} has been built again without the repair"
    return next((f"{file} has changed" for file in changed_files(repair.inputs)), "")


def _changed_commands(build: Build, repair: Repair) -> str:
    contents = {
        build.absolute(name): build.store.blob(original).read_bytes()
        for name, (original, _) in repair.files.items()
    }
    try:
        before = _words(BuildGraph(parse(build.path, contents, build.directory)))
    except ManifestError:
        before = {}
    now = _words(build.current)
    changes = [f"+{word}" for word in now if word not in before][:4]
    changes += [f"-{word}" for word in before if word not in now][:4]
    shown = " ".join(f"{change[0]} {os.path.normpath(change[1:])[-60:]}" for change in changes)
    return f"its commands have changed: {shown}" if changes else "its manifest has changed"


def _words(graph: BuildGraph) -> dict[str, None]:
    return dict.fromkeys(word for edge in graph.edges for word in edge.full_command.split())
