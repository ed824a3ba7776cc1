"""What a manifest builds, from which sources, and which generator wrote it."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Iterator

from ninjafix.command.torch_dir import torch_dir_in
from ninjafix.manifest.graph import Edge, Manifest

TORCH_JIT = "torch-jit"
SETUPTOOLS = "setuptools"
CMAKE = "cmake"
MESON = "meson"
FLASHINFER = "flashinfer"
TVM_FFI = "tvm-ffi"
OTHER = "other"

_LIBRARY = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib)$")
_OBJECT = (".o", ".obj")


class BuildGraph:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.directory = manifest.directory

    @cached_property
    def _makers(self) -> dict[str, Edge]:
        return {output: edge for edge in self.manifest.edges for output in edge.outputs}

    @cached_property
    def regeneration(self) -> Edge | None:
        """The edge with which CMake or Meson regenerates the manifest."""
        edge = self._makers.get(self.manifest.name)
        return edge if edge and edge.command else None

    @property
    def keeps_manifest_time(self) -> bool:
        """Whether ninja looks at the manifest's time: to run CMake again, or for a seal's sake."""
        return bool(self.regeneration) or self.generator == SETUPTOOLS

    @cached_property
    def edges(self) -> list[Edge]:
        """The edges with a command that a plain `ninja` runs."""
        wanted = set(self.manifest.edges)
        if self.manifest.defaults:
            wanted = set()
            pending = [path for default in self.manifest.defaults for path in default.paths]
            while pending:
                edge = self._makers.get(pending.pop())
                if edge and edge not in wanted:
                    wanted.add(edge)
                    pending += edge.statement.paths
        self._reject_cycles([edge for edge in self.manifest.edges if edge in wanted])
        return [
            edge
            for edge in self.manifest.edges
            if edge in wanted and edge.command and edge is not self.regeneration
        ]

    def _reject_cycles(self, edges: list[Edge]) -> None:
        makers = self._makers
        finished = set()
        for first in edges:
            # Depth first, without recursion: a chain of edges can be long.
            chain = {} if first in finished else {first: iter((*first.inputs, *first.order_only))}
            while chain:
                edge = next(reversed(chain))
                path = next((p for p in chain[edge] if p in makers), None)
                if path is None:
                    finished.add(chain.popitem()[0])
                elif makers[path] not in chain and makers[path] not in finished:
                    chain[makers[path]] = iter((*makers[path].inputs, *makers[path].order_only))
                elif makers[path] in chain and (edge.command or makers[path] is not edge):
                    loop = list(chain)[list(chain).index(makers[path]) + 1 :]
                    cycle = " -> ".join([path, *(each.outputs[0] for each in loop), path][:20])
                    raise edge.statement.source.error(
                        edge.statement.start, f"dependency cycle: {cycle}"
                    )

    @cached_property
    def outputs(self) -> list[str]:
        return [output for edge in self.edges for output in edge.outputs]

    @cached_property
    def sources(self) -> list[str]:
        inputs = (path for edge in self.edges for path in edge.inputs)
        return list(dict.fromkeys(path for path in inputs if path not in self._makers))

    @cached_property
    def products(self) -> list[str]:
        """The final binaries. A setuptools manifest has none: setuptools links by itself."""
        used = {path for edge in self.edges for path in edge.inputs}
        return [
            path
            for path in self.outputs
            if not path.endswith(_OBJECT) and (path not in used or _LIBRARY.search(path))
        ]

    @cached_property
    def libraries(self) -> list[str]:
        return list(filter(_LIBRARY.search, self.products))

    @cached_property
    def objects(self) -> list[str]:
        """The outputs that a linker reads."""
        linked = (path for path in self.outputs if path.endswith((*_OBJECT, ".a")))
        return [path for path in linked if path not in self.products]

    @cached_property
    def blind_objects(self) -> list[str]:
        """The objects for which ninja knows no headers."""
        return [
            path
            for path in self.objects
            if path.endswith(_OBJECT)
            and not (self._makers[path].value("deps") or self._makers[path].value("depfile"))
        ]

    @cached_property
    def generated_files(self) -> set[str]:
        """Outputs and response files, which ninja writes itself."""
        return {*self.outputs, *(edge.value("rspfile") for edge in self.edges if edge.response)}

    def torch_dirs(self) -> Iterator[str]:
        """Yield the torch package directories that the commands name."""
        return torch_dir_in((edge.full_command for edge in self.edges), self.manifest.windows)

    @property
    def log_dir(self) -> Path:
        return self.directory / self.manifest.variable("builddir")

    @cached_property
    def torch_name(self) -> str:
        """The value of TORCH_EXTENSION_NAME, or ""."""
        command = self.edges[0].command if self.edges else ""
        defined = re.search(r"-DTORCH_EXTENSION_NAME=(\w+)", command)
        return defined[1] if defined else ""

    @cached_property
    def name(self) -> str:
        if self.torch_name:
            return self.torch_name
        if len(self.products) == 1:
            return os.path.basename(self.products[0]).partition(".")[0]
        return self.manifest.path.parent.name

    @cached_property
    def generator(self) -> str:
        manifest = self.manifest
        rules = manifest.scope.rules
        if self.regeneration:
            return MESON if "meson" in self.regeneration.command.lower() else CMAKE
        if os.path.exists(self.directory / "CMakeCache.txt"):
            return CMAKE
        if "cached_ops" in manifest.path.parts:
            return FLASHINFER
        if "tvm_ffi" in manifest.variable("ldflags") or "tvm-ffi" in manifest.path.parts:
            return TVM_FFI
        if manifest.variable("cxx") and ("compile" in rules or "cuda_compile" in rules):
            return TORCH_JIT if "link" in rules else SETUPTOOLS
        return OTHER
