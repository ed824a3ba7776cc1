"""Sealing: recording in ninja's log that the generator's own commands built the repair."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ninjafix.builds import guards
from ninjafix.builds.graph import BuildGraph
from ninjafix.builds.journal import Transaction
from ninjafix.builds.ninja import Ninja
from ninjafix.builds.nvcc_guard import UNNAMED, set_guard
from ninjafix.builds.records import Seal, Snapshot
from ninjafix.builds.store import Store
from ninjafix.builds.watch import Watch
from ninjafix.manifest.hashes import matching_hasher
from ninjafix.manifest.ninja_log import Entry, NinjaLog
from ninjafix.system.digest import digest_file
from ninjafix.system.files import stamp, write_file
from ninjafix.system.text import encode


class Guards(NamedTuple):
    """How the generator is kept from building a part with its own commands."""

    objects: bool
    nvcc: bool


def seal(
    change: Transaction, original: BuildGraph, watch: Watch, ninja: Ninja, wanted: Guards
) -> str:
    """Seal all outputs of a verified build and return "", or seal none and return the reason."""
    edited = watch.graph
    log = NinjaLog(edited.log_dir)
    hashes: dict[str, tuple[str, int, int]] = {}
    sealed: dict[str, Entry] = {}
    for old, new in zip(original.edges, edited.edges):
        for output in new.outputs:
            entry = log.entries.get(output)
            hasher = entry and matching_hasher(entry.command_hash, new.hashed_command)
            if not (entry and hasher and (edited.directory / output).is_file()):
                return f"this ninja logged {output} in a way that ninjafix does not know"
            hashes[output] = new.command, entry.command_hash, hasher(encode(old.hashed_command))
            sealed[output] = entry._replace(command_hash=hashes[output][2])

    # Before the log changes: a crash must not leave real objects that the generator accepts.
    saved = _guard_objects(change.store, edited) if wanted.objects else {}
    name = _guard_name(edited) if wanted.nvcc else ""
    for output, logged in hashes.items():
        path = edited.directory / output
        content = digest_file(path) or ""
        change.state.seals[output] = Seal(content, stamp(path), *logged, saved.get(output), name)
    set_guard(edited.directory, change.state.nvcc_guards)
    watch.start()
    log.update(sealed)
    _write_manifest(change, original, edited)
    has_work = ninja.has_work(original.manifest)
    # A manifest that is watched must already be the generator's, or it would be written again.
    if has_work or not watch.includes_manifest:
        _write_manifest(change, edited, original)
    if has_work:
        unseal(change, edited)
        return "ninja still finds work to do under the generator's commands"
    return ""


def _guard_name(graph: BuildGraph) -> str:
    return graph.torch_name or UNNAMED


def _guard_objects(store: Store, graph: BuildGraph) -> dict[str, Snapshot]:
    paths = {name: store.writable_path(name) for name in graph.objects}
    if not graph.products and len(paths) < 2:
        return {}
    saved = {name: store.snapshot(path, keep=True) for name, path in paths.items()}
    scripts = [guards.FAILING_COFF if graph.manifest.windows else guards.FAILING] * len(saved)
    if not graph.products:
        scripts = guards.all_or_none([store.folder / str(each.blob) for each in saved.values()])
    for path, script in zip(paths.values(), scripts):
        write_file(path, script, keep_time=True)
    return saved


def _write_manifest(change: Transaction, new: BuildGraph, present: BuildGraph) -> None:
    for path, source in new.manifest.sources.items():
        if source.data != present.manifest.files.get(path):
            change.write(path, encode(source.text), keep_time=new.keeps_manifest_time)


def unseal(change: Transaction, graph: BuildGraph) -> None:
    """Restore the real command hashes in ninja's log, and the real objects."""
    log = NinjaLog(graph.log_dir)
    store = change.store
    truth: dict[str, Entry | None] = {}
    saved: dict[str, Snapshot] = {}
    for output in graph.outputs:
        path = graph.directory / output
        sealed = change.state.seals.pop(output, None)
        entry = log.entries.get(output)
        intact = sealed and is_intact(path, sealed, trust_stamp=False)
        if sealed and entry and entry.command_hash == sealed.sealed_hash:
            truth[output] = entry._replace(command_hash=sealed.true_hash) if intact else None
        backup = sealed.saved if sealed else None
        if intact and backup and backup.blob and store.has_blob(backup.blob):
            saved[output] = backup._replace(stamp=stamp(path))  # a copy has new times
        elif guards.is_guard(path):
            truth[output] = None
    log.update(truth)
    for output, other in change.state.seals.items():  # such as that of a source that was removed
        if other.nvcc_guard == _guard_name(graph):
            change.state.seals[output] = other._replace(nvcc_guard="")
    set_guard(graph.directory, ())  # those of other extensions come back when the change ends
    for output, snapshot in saved.items():
        store.restore(store.writable_path(output), snapshot)


def is_intact(path: Path, sealed: Seal, trust_stamp: bool = True) -> bool:
    return (trust_stamp and stamp(path) == sealed.stamp) or digest_file(path) == sealed.content
