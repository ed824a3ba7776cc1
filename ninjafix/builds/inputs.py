"""Which objects are older than their inputs, even where time stamps say otherwise.

conda, uv and tar keep a file's old time stamp, and a link such as /usr/local/cuda can be pointed
at an older toolkit. ninja sees neither.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Container, Iterable, Iterator, Mapping, Sequence

from ninjafix.builds.freshness import untracked_inputs
from ninjafix.builds.graph import BuildGraph
from ninjafix.builds.records import Fingerprint
from ninjafix.command.call import Call, Command
from ninjafix.command.flags import NVCC
from ninjafix.machine.toolkits import resolve_nvcc
from ninjafix.manifest.ninja_log import decode_path, read_dependencies
from ninjafix.sources.includes import Unit, unit_of
from ninjafix.system.cache import memoize
from ninjafix.system.digest import digest_file
from ninjafix.system.process import which

_SECOND = 10**9
_COMPILERS_OWN = "/bin/../"  # how nvcc and a relocated gcc name their own headers


def project_inputs(graph: BuildGraph, torch_files: Sequence[str]) -> dict[str, list[str]]:
    """Return the project's files and `torch_files`, for each output that exists."""
    paths, recorded = read_dependencies(graph.log_dir)
    names = [os.path.join(graph.directory, decode_path(path)) for path in paths]
    generated = {os.path.join(graph.directory, name) for name in graph.generated_files}
    generated.add(str(graph.manifest.path))  # which a seal may watch
    inputs = {
        output: untracked_inputs(graph, edge, recorded.get(edge.outputs[0]), torch_files)
        for edge in graph.edges
        for output in edge.outputs
        if os.path.exists(graph.directory / output)
    }
    for output, call in _compiles(graph):
        if output not in inputs:
            continue
        listed = recorded.get(output)
        headers = [names[index] for index in listed.headers] if listed else []
        headers = [name for name in headers if _COMPILERS_OWN not in name]
        for source in call.sources:
            unit = unit_of(call, source, graph.directory)
            own = [unit.source, *filter(unit.is_own, headers), *_unlisted_headers(call, unit)]
            inputs[output] += [f for f in own if f not in generated and os.path.isfile(f)]
    return inputs


def _unlisted_headers(call: Call, unit: Unit) -> list[str]:
    """A depfile leaves out the headers behind `-isystem`, even the project's own."""
    options = call.options("include_dir")
    system = (each.value for each in options if call.words(each)[0].startswith("-isystem"))
    has_own = any(unit.is_own(os.path.join(os.path.normpath(folder), "")) for folder in system)
    return unit.possible_inputs() if has_own else []


def all_inputs(graph: BuildGraph, torch_files: Sequence[str]) -> dict[str, list[str]]:
    """Return `project_inputs`, and the files that show which toolkit each command reaches."""
    inputs = project_inputs(graph, torch_files)
    for output, call in _compiles(graph):
        folders = (os.path.join(graph.directory, each) for each in call.values("include_dir"))
        files = [os.path.join(folder, "cuda_runtime_api.h") for folder in folders]
        nvcc = which(call.program, graph.directory) if call.family == NVCC else None
        if nvcc:
            files += [nvcc, resolve_nvcc(nvcc)]
        if output in inputs:
            inputs[output] += filter(os.path.isfile, files)
    return inputs


@memoize
def _compiles(graph: BuildGraph) -> list[tuple[str, Call]]:
    return [
        (edge.outputs[0], call)
        for edge in graph.edges
        for call in Command(edge.full_command, graph.manifest.windows).calls()
        if call.compiles
    ]


def fingerprints(files: Iterable[str]) -> dict[str, Fingerprint]:
    return {
        file: Fingerprint(_status(file), digest_file(Path(file)) or "")
        for file in sorted(filter(os.path.isfile, set(files)))
    }


def changed_files(recorded: Mapping[str, Fingerprint]) -> Iterator[str]:
    """Yield the files that now hold something else. Only one whose status changed is read."""
    for file, (status, content) in recorded.items():
        if os.path.isfile(file) and _status(file) != status and digest_file(Path(file)) != content:
            yield file


def _status(file: str) -> list[int]:
    status = os.stat(file)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def stale_outputs(
    directory: Path,
    inputs: Mapping[str, Sequence[str]],
    recorded: Mapping[str, Fingerprint],
    sealed: Container[str],
) -> list[str]:
    """Return the outputs to build again. `recorded` is what the `sealed` ones were built from."""
    changed = set(changed_files(recorded))
    stale = []
    for output, files in inputs.items():
        built = os.stat(directory / output).st_mtime_ns
        regular = list(filter(os.path.isfile, files))
        if output in sealed and all(file in recorded for file in regular):
            is_replaced = not changed.isdisjoint(regular)
        else:
            # An image layer cuts times to seconds, and all its files arrive when it is unpacked.
            is_replaced = built % _SECOND != 0 and any(_arrival(f) > built for f in regular)
        if is_replaced or any(os.stat(file).st_mtime_ns > built for file in files):
            stale.append(output)
    return stale


def _arrival(file: str) -> int:
    """Return when a path began to lead to its present content, at the latest."""
    status = os.stat(file)
    changed = status.st_ctime_ns
    if status.st_nlink > 1:  # which also changes when uv or conda links it elsewhere
        changed = min(changed, os.stat(os.path.dirname(file)).st_mtime_ns)
    return max(changed, _newest_link(file))


@memoize
def _newest_link(path: str) -> int:
    """Return when a symbolic link on the way to a path was last set, or 0."""
    folder = os.path.dirname(path)
    newest = _newest_link(folder) if folder != path else 0
    if os.path.islink(path):
        target = os.path.join(folder, os.readlink(path))
        return max(newest, os.lstat(path).st_ctime_ns, _newest_link(target))
    return newest
