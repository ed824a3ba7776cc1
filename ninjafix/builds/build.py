"""One build: its manifest on disk, the generator's original, and its saved repairs."""

from __future__ import annotations

import contextlib
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Iterable

from ninjafix.builds.find import ninja_directory
from ninjafix.builds.graph import FLASHINFER, SETUPTOOLS, TORCH_JIT, BuildGraph
from ninjafix.builds.inputs import all_inputs, stale_outputs
from ninjafix.builds.lock import HELD, Lock
from ninjafix.builds.records import Repair
from ninjafix.builds.seal import is_intact
from ninjafix.builds.store import Store
from ninjafix.machine.machine import Machine
from ninjafix.machine.torch import Torch
from ninjafix.manifest.hashes import matching_hasher
from ninjafix.manifest.ninja_log import NinjaLog
from ninjafix.manifest.parser import parse
from ninjafix.model.errors import ManifestError
from ninjafix.system.digest import digest
from ninjafix.system.files import read_or_empty
from ninjafix.system.lock_owners import ninja_runs_in

_OWN_LOCK = ".ninjafix-lock"
_LATER_VERSION = re.compile(r"_v\d+$")


class Build:
    def __init__(
        self,
        path: Path,
        machine: Machine,
        outside: Iterable[str] | None = (),
        directory: Path | None = None,
    ) -> None:
        self.path = path
        self.directory = directory or ninja_directory(path)
        self.file = os.path.relpath(path, self.directory)
        self.machine = machine
        self.store = Store(self.directory, outside)
        self.state = self.store.load()
        self.repairs = [repair for repair in self.state.repairs if repair.manifest == self.file]

    def reopened(self) -> Build:
        return Build(self.path, self.machine, self.store.outside, self.directory)

    @cached_property
    def current(self) -> BuildGraph:
        """The manifest as it is on disk."""
        return BuildGraph(parse(self.path, None, self.directory))

    @cached_property
    def _hashes(self) -> dict[str, str]:
        names = {name for repair in self.repairs for name in repair.files}
        return {name: digest(read_or_empty(self.directory / name)) for name in names}

    @cached_property
    def known(self) -> Repair | None:
        """The saved repair whose original or rewritten manifest is on disk."""
        for repair in reversed(self.repairs):
            if all(self._hashes[name] in pair for name, pair in repair.files.items()):
                return repair
        return None

    @property
    def is_rewritten(self) -> bool:
        if not self.known:
            return False
        return all(self._hashes[name] == pair[1] for name, pair in self.known.files.items())

    @cached_property
    def own_repair(self) -> Repair | None:
        """The saved repair of this same extension, even if its commands have changed since."""
        if self.known or not self.repairs:
            return self.known
        same = (r for r in reversed(self.repairs) if r.products == self.current.products)
        return next((repair for repair in same if _nested(repair, self.current)), None)

    @property
    def repair(self) -> Repair | None:
        """The repair whose policy applies: its own, or else the latest in this directory."""
        return self.own_repair or (self.repairs[-1] if self.repairs else None)

    @cached_property
    def original(self) -> BuildGraph:
        """The manifest without our edits. If we have not seen it before, it is the original."""
        if not self.repair:
            return self.current
        contents = {
            self.absolute(name): self.store.blob(original).read_bytes()
            for name, (original, rewritten) in self.repair.files.items()
            if self._hashes[name] == rewritten != original
        }
        return BuildGraph(parse(self.path, contents, self.directory)) if contents else self.current

    def absolute(self, name: str) -> Path:
        return Path(os.path.normpath(self.directory / name))

    @cached_property
    def torch(self) -> Torch | None:
        """The torch whose directories the commands name."""
        for directory in self.current.torch_dirs():
            torch = self.machine.torch_at(str(self.absolute(directory)))
            if torch:
                return torch
        return None

    @property
    def torch_files(self) -> list[str]:
        """Files whose time stamps show when torch was installed."""
        if not self.torch:
            return []
        # uv and conda keep file times, so use the folder too, unless torch's version is saved.
        has_record = any(repair.built for repair in self.repairs)
        return [self.torch.version_file, *([] if has_record else [self.torch.include_dir])]

    @property
    def torch_changed(self) -> bool:
        built = self.own_repair.built if self.own_repair else None
        return bool(self.torch and built and built.torch != self.torch.release)

    def stale_outputs(self, graph: BuildGraph) -> list[str]:
        """Return the outputs that were not built from their inputs as they are now."""
        seals = self.state.seals.items()
        sealed = {output for output, seal in seals if is_intact(self.directory / output, seal)}
        recorded = self.own_repair.inputs if self.own_repair else {}
        return stale_outputs(self.directory, all_inputs(graph, self.torch_files), recorded, sealed)

    def real_output(self, name: str) -> Path:
        """Return the path of an output's real content. Sealing moves objects to the backup."""
        seal = self.state.seals.get(name)
        saved = seal and seal.saved and seal.saved.blob
        return self.store.folder / saved if saved else self.directory / name

    @property
    def lock(self) -> Lock:
        """The lock that the generator takes while it builds."""
        if self._generator == FLASHINFER:
            op = self.path.parent
            return Lock(op.parent / "tmp" / f"{op.name}.lock", is_a_file=False)
        lock = self._lock_named("lock")
        if self._generator != TORCH_JIT or not self.torch:
            return lock
        if self.torch.lock_is_a_file or not os.path.lexists(lock.path):
            return lock._replace(is_a_file=self.torch.lock_is_a_file)
        # The file that a new torch leaves behind hangs an old one that shares the cache.
        active = self.machine.torch
        return lock._replace(is_a_file=bool(active and active.lock_is_a_file))

    @property
    def own_locks(self) -> list[Lock]:
        """Extra locks, for generators whose lock is elsewhere or exists only in some versions."""
        names = {FLASHINFER: "lock", SETUPTOOLS: _OWN_LOCK}
        return [self._lock_named(names[self._generator])] if self._generator in names else []

    @property
    def is_running(self) -> bool:
        is_locked = any(lock.status().verdict == HELD for lock in (self.lock, *self.own_locks))
        return is_locked or ninja_runs_in(self.directory)

    def _lock_named(self, name: str) -> Lock:
        name = _OWN_LOCK if os.path.isdir(self.directory / name) else name
        return Lock(self.directory / name, is_a_file=False)

    @property
    def readable(self) -> BuildGraph | None:
        """The manifest on disk, or None if it is missing or invalid."""
        with contextlib.suppress(ManifestError):
            return self.current
        return None

    @property
    def _generator(self) -> str:
        return self.readable.generator if self.readable else ""

    def conflicting_source(self, graph: BuildGraph) -> str | None:
        """Return a source of another extension that also builds one of these outputs."""
        for repair in self.repairs:
            if set(repair.outputs) & set(graph.outputs) and not _nested(repair, graph):
                theirs = [source for source in repair.sources if source not in graph.sources]
                if all(os.path.exists(self.directory / source) for source in theirs):
                    return theirs[0]
        return None

    @property
    def shared_objects(self) -> list[str]:
        """The objects that another extension in this directory builds too."""
        others = [repair for repair in self.repairs if repair is not self.own_repair]
        theirs = {output for repair in others for output in repair.outputs}
        graph = self.original
        if _LATER_VERSION.search(graph.name) and self.same_name_binaries and not self.own_repair:
            log = NinjaLog(graph.log_dir).entries
            for edge in graph.edges:
                entry = log.get(edge.outputs[0])
                if entry and not matching_hasher(entry.command_hash, edge.hashed_command):
                    theirs.update(edge.outputs)
        return [path for path in graph.outputs if path in theirs and path not in graph.products]

    @property
    def same_name_binaries(self) -> list[str]:
        """The binaries of other extensions with this name, such as `name_v1.so`."""
        stem = _LATER_VERSION.sub("", self.current.name)
        pattern = re.compile(rf"{re.escape(stem)}(_v\d+)?\.(so|pyd)")
        present = {*filter(pattern.fullmatch, os.listdir(self.directory))}
        return sorted(present - set(self.current.products))


def _nested(repair: Repair, graph: BuildGraph) -> bool:
    """Whether one list of sources contains the other, as when a file was added or removed."""
    old = set(repair.sources)
    new = set(graph.sources)
    return old <= new or new <= old
