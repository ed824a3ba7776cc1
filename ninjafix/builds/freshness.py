"""Whether a build is up to date, computed without ninja: even `ninja -n` can delete its log."""

from __future__ import annotations

import os
from itertools import repeat
from typing import Sequence

from ninjafix.builds.graph import BuildGraph
from ninjafix.command.call import Command
from ninjafix.command.response_files import inlined
from ninjafix.command.words import apply_edits
from ninjafix.manifest.graph import Edge
from ninjafix.manifest.hashes import matching_hasher
from ninjafix.manifest.ninja_log import NinjaLog, Recorded, decode_path, read_dependencies
from ninjafix.sources.includes import unit_of
from ninjafix.system.cache import memoize
from ninjafix.system.files import read_text
from ninjafix.system.platform import ninja_time

_GONE = 1 << 80  # later than any time
_UNKNOWN = -_GONE


def why_stale(graph: BuildGraph, torch_files: Sequence[str] = ()) -> str:
    """Return why the build is out of date, or "". Unlike ninja, this checks `untracked_inputs`."""
    directory = str(graph.directory)
    real_files = {*graph.sources, *graph.outputs}
    written = _mtime(str(graph.manifest.path))
    if graph.regeneration:
        for path in graph.regeneration.inputs:
            if written < _mtime(os.path.join(directory, path)) < _GONE:
                return f"{path} has changed, so the generator has to run again"
    log = NinjaLog(graph.log_dir)
    paths, recorded = read_dependencies(graph.log_dir)
    times = _times(paths, directory)
    for edge in graph.edges:
        headers = recorded.get(edge.outputs[0])
        inputs = [(_mtime(os.path.join(directory, p)), p) for p in edge.inputs if p in real_files]
        if headers and headers.headers:
            latest = max(headers.headers, key=times.__getitem__)
            inputs.append((times[latest], decode_path(paths[latest])))
        inputs += [(_mtime(p), p) for p in untracked_inputs(graph, edge, headers, torch_files)]
        newest, name = max(inputs, default=(0, ""))
        for output in edge.outputs:
            built = _mtime(os.path.join(directory, output))
            entry = log.entries.get(output)
            if built == _GONE:
                return f"{output} is missing"
            if entry is None or not matching_hasher(entry.command_hash, edge.hashed_command):
                return f"ninja's log does not have {output} as built by its command"
            if edge.value("deps") and (headers is None or built > headers.mtime):
                return f"{output} has another time stamp than ninja recorded, as after a copy"
            if newest > (entry.mtime if edge.value("restat") else min(built, entry.mtime)):
                return f"{name} {'is gone' if newest == _GONE else 'has changed'}"
    return ""


def untracked_inputs(
    graph: BuildGraph, edge: Edge, headers: Recorded | None, torch_files: Sequence[str]
) -> list[str]:
    """Return the existing files that an edge depends on but ninja does not track.

    `-MMD` lists none of torch's headers, and the nvcc rule of old torch lists no header at all.
    """
    files = list(torch_files)
    windows = graph.manifest.windows

    def note_response_file(name: str) -> str | None:
        if name in graph.generated_files:
            return None
        files.append(os.path.join(graph.directory, name))
        return read_text(files[-1])

    text = apply_edits(edge.full_command, inlined(edge.full_command, windows, note_response_file))
    is_listed = headers and headers.headers and edge.value("deps")
    if not is_listed and edge.outputs[0] not in graph.libraries:
        for call in Command(text, windows).calls():
            for source in call.sources + call.values("forced"):
                files += unit_of(call, source, graph.directory).possible_inputs()
    return list(filter(os.path.exists, files))


def _mtime(path: str) -> int:
    try:
        return ninja_time(os.stat(path).st_mtime_ns)
    except (OSError, ValueError):
        return _GONE


def _times(paths: list[bytes], directory: str) -> list[int]:
    shared = _absolute_times()
    times = list(map(shared.get, paths, repeat(_UNKNOWN)))
    index = -1
    for _ in range(times.count(_UNKNOWN)):
        index = times.index(_UNKNOWN, index + 1)
        path = decode_path(paths[index])
        if os.path.isabs(path):
            times[index] = shared[paths[index]] = _mtime(path)
        else:
            times[index] = _mtime(os.path.join(directory, path))
    return times


@memoize
def _absolute_times() -> dict[bytes, int]:
    """A shared cache of time stamps: all builds of one torch use the same thousands of headers."""
    return {}
