"""What a seal makes the generator's ninja watch, beyond the inputs that it knows by itself."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from ninjafix.builds.graph import SETUPTOOLS, BuildGraph
from ninjafix.builds.inputs import project_inputs
from ninjafix.machine.torch import Torch
from ninjafix.manifest.ninja_log import add_dependencies
from ninjafix.system.files import read_or_empty
from ninjafix.system.text import encode


class Watch:
    """The files to add to `.ninja_deps`. ninja reads it only for a rule that has `deps`.

    So one object of such a rule, the sentinel, also gets the files that have no other place. When
    it is compiled again, the guards of the other objects stop the link.
    """

    def __init__(self, graph: BuildGraph, torch: Torch | None, has_guards: bool) -> None:
        self.graph = graph
        self.torch = torch
        self.sees_new_files = has_guards and graph.generator == SETUPTOOLS
        tracked = (edge.outputs[0] for edge in graph.edges if edge.value("deps"))
        self.sentinel = next(tracked, None)

    @property
    def includes_manifest(self) -> bool:
        """From 2.1, torch writes its manifest only if it differs, as after a file was added."""
        return self.sees_new_files and (not self.torch or self.torch.version >= (2, 1))

    def start(self) -> None:
        more = {
            output: [self._named(file) for file in files if not self._is_newer(file, output)]
            for output, files in self._inputs().items()
        }
        add_dependencies(self.graph.log_dir, more)

    def overtaken(self) -> list[str]:
        """Return the outputs that are older than a file to watch."""
        inputs = self._inputs().items()
        return [output for output, files in inputs if any(self._is_newer(f, output) for f in files)]

    def _named(self, file: str) -> str:
        """Keep a relative path relative, so that the build's folder can be moved."""
        folder = os.path.join(self.graph.directory, "")
        return file[len(folder) :] if file.startswith(folder) else file

    def _is_newer(self, file: str, output: str) -> bool:
        return os.stat(file).st_mtime_ns > os.stat(self.graph.directory / output).st_mtime_ns

    def _inputs(self) -> dict[str, list[str]]:
        torch_files = [self.torch.version_file] if self.torch else []
        inputs = project_inputs(self.graph, torch_files)
        if self.sentinel and self.sentinel in inputs:
            installed = _install_records([*torch_files, *self._sources])
            inputs[self.sentinel] += [*self.blind_headers(), *self._file_lists(), *installed]
        return inputs

    def blind_headers(self) -> list[str]:
        """Return the project's headers for rules that list none, like old torch's for nvcc."""
        blind = self.graph.blind_objects
        inputs = project_inputs(self.graph, ()) if blind else {}
        files = {file for output in blind for file in inputs.get(output, ())}
        return sorted(files - set(self._sources))

    @property
    def _sources(self) -> list[str]:
        return [os.path.join(self.graph.directory, source) for source in self.graph.sources]

    def _file_lists(self) -> list[str]:
        """Return what changes when a source joins the build. setuptools would link it unguarded."""
        if self.includes_manifest:
            return [str(self.graph.manifest.path)]
        if not self.sees_new_files:
            return []
        folders = {Path(source).parent for source in self._sources}
        scripts = [parent / "setup.py" for parent in self.graph.directory.parents]
        return [str(path) for path in (*sorted(folders), *scripts[:3]) if path.exists()]


def _install_records(files: Sequence[str]) -> list[str]:
    """Return the metadata folders of the packages that installed these files.

    An upgrade may keep old time stamps, but it renames that folder.
    """
    names: dict[Path, list[str]] = {}
    for path in map(Path, files):
        site = next((folder for folder in path.parents if folder.name.endswith("-packages")), None)
        if site:
            names.setdefault(site, []).append(path.relative_to(site).as_posix())
    return [
        str(info)
        for site, installed in names.items()
        for info in sorted(site.glob("*-info"))
        if _lists_any(info, installed)
    ]


def _lists_any(info: Path, names: Sequence[str]) -> bool:
    listed = b"\n" + (read_or_empty(info / "RECORD") or read_or_empty(info / "SOURCES.txt"))
    return any(encode(f"\n{name}") in listed for name in names)
