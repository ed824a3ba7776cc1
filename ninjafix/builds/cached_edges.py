"""Takes the objects of a manifest from the cache, and puts each there as ninja finishes it."""

from __future__ import annotations

import contextlib
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterator, Mapping

from ninjafix.builds.graph import BuildGraph
from ninjafix.builds.ninja import Ninja
from ninjafix.builds.object_cache import WORTH_KEEPING, Compile
from ninjafix.manifest.graph import Edge
from ninjafix.manifest.hashes import matching_hasher
from ninjafix.manifest.ninja_log import Entry, NinjaLog, decode_path, read_dependencies
from ninjafix.manifest.syntax import escape, escape_path
from ninjafix.system.files import stamp
from ninjafix.system.process import run_program
from ninjafix.system.text import encode

_NOTHING = "true"


class CachedEdges:
    def __init__(self, graph: BuildGraph, ninja: Ninja, compiles: Mapping[str, Compile]) -> None:
        """`compiles` has the command of each output that may be cached."""
        self.graph = graph
        self.ninja = ninja
        self.compiles = compiles
        argv = [ninja.path, "-n", "-v", "-f", graph.manifest.name]
        to_run = run_program(argv, None, graph.directory).text if compiles else ""
        self.waiting = {
            edge.outputs[0]: edge
            for edge in graph.edges
            if len(edge.outputs) == 1 and edge.outputs[0] in compiles and edge.command in to_run
        }

    def restore(self, jobs: int) -> int:
        """Return how many objects ninja now need not compile."""
        with ThreadPoolExecutor(jobs) as pool:
            found = list(pool.map(lambda output: self.compiles[output].restore(), self.waiting))
        restored = [output for output, is_found in zip(self.waiting, found) if is_found]
        if restored:
            self._log_as_built([self.waiting.pop(output) for output in restored])
        return len(restored)

    def _log_as_built(self, edges: list[Edge]) -> None:
        """ninja itself logs them and reads their depfiles, as built by a command that is idle."""
        lines = [f"builddir = {escape(str(self.graph.log_dir))}", "rule idle"]
        lines += [f"  command = {_NOTHING}"]
        for edge in edges:
            lines.append(f"build {escape_path(edge.outputs[0])}: idle")
            lines += [f"  {name} = {escape(edge.value(name))}" for name in ("depfile", "deps")]
        NinjaLog(self.graph.log_dir).update(dict.fromkeys(edge.outputs[0] for edge in edges))
        with tempfile.NamedTemporaryFile() as manifest:
            manifest.write(encode("\n".join([*lines, ""])))
            manifest.flush()
            run_program([self.ninja.path, "-f", manifest.name], None, self.graph.directory)
        log = NinjaLog(self.graph.log_dir)
        entries = {}
        for edge in edges:
            entry = log.entries.get(edge.outputs[0])
            hasher = entry and matching_hasher(entry.command_hash, _NOTHING)
            if entry and hasher:
                command_hash = hasher(encode(edge.hashed_command))
                entries[edge.outputs[0]] = entry._replace(command_hash=command_hash)
        log.update(entries)

    @contextlib.contextmanager
    def keeping(self) -> Iterator[Callable[[], None]]:
        """Surrounds a run of ninja. Call the yielded function often, as we may be killed."""
        started = time.time_ns()
        before = NinjaLog(self.graph.log_dir).entries

        def keep_finished() -> None:
            if not self.waiting:
                return
            entries = NinjaLog(self.graph.log_dir).entries
            for output, edge in list(self.waiting.items()):
                entry = entries.get(output)
                if entry and entry != before.get(output):
                    del self.waiting[output]
                    is_ours = matching_hasher(entry.command_hash, edge.hashed_command)
                    if is_ours and _seconds(entry) >= WORTH_KEEPING:
                        pool.submit(self.compiles[output].keep, started, self._listed(output))

        with ThreadPoolExecutor(2) as pool:
            yield keep_finished
            keep_finished()

    def _listed(self, output: str) -> list[str]:
        """ninja has read the depfile and deleted it."""
        paths, outputs = read_dependencies(self.graph.log_dir)
        recorded = outputs.get(output)
        built = stamp(self.graph.directory / output)
        if not (recorded and built and recorded.mtime == built[1]):
            return []
        return [decode_path(paths[index]) for index in recorded.headers]


def _seconds(entry: Entry) -> float:
    start, end = map(int, entry.times.split())
    return (end - start) / 1000
