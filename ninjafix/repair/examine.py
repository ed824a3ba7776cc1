"""Opening and describing a build, without changing it."""

from __future__ import annotations

import os
from itertools import islice
from pathlib import Path

from ninjafix.builds import index
from ninjafix.builds.build import Build
from ninjafix.builds.freshness import why_stale
from ninjafix.builds.graph import TORCH_JIT, BuildGraph
from ninjafix.builds.lock import STALE, UNKNOWN
from ninjafix.builds.ninja import environment_ninja
from ninjafix.builds.status import OUTDATED, REPAIRED, REWRITTEN, status_of
from ninjafix.command.call import Command
from ninjafix.command.gencode import targets_of
from ninjafix.failures.common.directory_state import DirectoryState
from ninjafix.machine.machine import Machine
from ninjafix.model.policy import Policy
from ninjafix.model.targets import sorted_targets
from ninjafix.repair.request import Report, Request
from ninjafix.system.files import is_in_use
from ninjafix.system.wrappers import real_program

_COMMANDS_SAMPLED = 200


def open_build(
    path: Path, machine: Machine, request: Request, directory: Path | None = None
) -> Build:
    anywhere = request.allow_outside or request.intercepted
    return Build(path, machine, None if anywhere else index.allowed_outside(path), directory)


def describe_build(
    build: Build, state: str | None = None, graph: BuildGraph | None = None
) -> Report:
    torch = build.torch
    graph = graph or build.current
    state = status_of(build).state if state is None else state
    built = build.known and build.known.built
    return Report(
        build.path,
        state,
        name=graph.name,
        generator=graph.generator,
        environment=torch.environment if torch else "",
        torch=torch.description if torch else "",
        targets=_targets(graph),
        sealed=bool(state == REPAIRED and built and not built.unsealed),
    )


def _targets(graph: BuildGraph) -> list[str]:
    windows = graph.manifest.windows
    texts = islice(
        (e.full_command for e in graph.edges if "arch" in e.full_command), _COMMANDS_SAMPLED
    )
    calls = [call for text in texts for call in Command(text, windows).calls()]
    cuda = sorted_targets(target for call in calls for target in targets_of(call))
    return [*map(str, cuda), *sorted({name for call in calls for name in call.values("offload")})]


def read_state(build: Build, policy: Policy, request: Request) -> DirectoryState:
    """Read the facts that rules need about a build's directory. `policy` is about to be applied."""
    graph = build.original
    status = status_of(build)
    if build.repair:
        is_built = status.state == REPAIRED and policy.same_edits(build.repair.policy)
    else:
        is_built = not policy.edits and not why_stale(graph, build.torch_files)
    if is_built and build.machine.building and not (build.known and build.known.inputs):
        # With no record of the inputs, this is only a suspicion, and `check` does not report it.
        is_built = not build.stale_outputs(build.current)
    moved = tuple(old for old, _ in policy.map_path)
    sources = [source for source in graph.sources if not (moved and source.startswith(moved))]
    is_jit = graph.generator == TORCH_JIT
    state = DirectoryState(
        is_built=is_built and not request.clean,
        binaries=[build.directory / name for name in graph.libraries],
        has_old_outputs=any(os.path.exists(build.directory / name) for name in graph.outputs),
        missing_sources=[name for name in sources if not os.path.exists(build.directory / name)],
        shared_objects=build.shared_objects if is_jit else (),
        torch_changed=build.torch_changed,
        in_use=[name for name in graph.libraries if is_in_use(build.directory / name)],
    )
    if request.intercepted:
        return state  # the generator has started, so the rest cannot stop it
    lock = build.lock.status()
    same_name = ""
    if is_jit:
        same_name = build.conflicting_source(graph) or ", ".join(build.same_name_binaries)
    return state._replace(
        same_name=same_name,
        stale_lock=lock.reason if lock.verdict == STALE else "",
        doubtful_lock=lock.reason if lock.verdict == UNKNOWN and not request.break_lock else "",
        outdated={OUTDATED: status.why, REWRITTEN: "it is not built yet"}.get(status.state, ""),
        no_ninja=is_jit and not (real_program("ninja") or environment_ninja(build.torch)),
    )
