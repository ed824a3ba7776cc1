"""Locking a build, and writing a plan into it."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator

from ninjafix.builds import index
from ninjafix.builds.build import Build
from ninjafix.builds.journal import Transaction, is_interrupted, recover
from ninjafix.builds.lock import STALE
from ninjafix.builds.records import Repair
from ninjafix.builds.store import SHIM_FOLDER
from ninjafix.repair.plan import Plan
from ninjafix.repair.request import Request
from ninjafix.system.digest import digest
from ninjafix.system.files import read_or_empty


@contextlib.contextmanager
def locked_build(build: Build, request: Request) -> Iterator[Build]:
    """Take the build's locks, undo any interrupted change, and yield the build read again."""
    with contextlib.ExitStack() as stack:
        # A generator that is waiting for us may hold its own lock.
        locks = build.own_locks if request.intercepted else [build.lock, *build.own_locks]
        for lock in {lock.path: lock for lock in locks}.values():
            stack.enter_context(lock.held(request.break_lock, request.notify))
        if is_interrupted(build.store):
            request.notify(f"Rolling back an interrupted command in {build.directory}")
            recover(build.store)
        yield build.reopened()


def recover_if_interrupted(build: Build, request: Request) -> Build:
    """Clean up after a killed command, even if this one has nothing else to do."""
    if is_interrupted(build.store) or (build.lock.is_ours and build.lock.status().verdict == STALE):
        with locked_build(build, request) as build:
            build.store.remove_unused()
    return build


def apply(change: Transaction, plan: Plan) -> None:
    """Back up the originals, write the plan's files, and record the repair."""
    build = plan.build
    store = change.store
    state = change.state
    if not (plan.changes_anything or state.repairs):  # an earlier attempt may need undoing
        return
    original = build.original
    edited = plan.edited
    wanted = edited.manifest.files
    # Check every path before the first write.
    for path, data in wanted.items():
        if data != read_or_empty(path):
            store.writable_path(path, follow=True)
    for product in edited.products:
        store.writable_path(product)

    for output in edited.outputs:
        if output not in state.before:
            kept = output in edited.products and os.path.exists(build.directory / output)
            state.before[output] = store.snapshot(build.directory / output, kept)
    files = {
        os.path.relpath(path, build.directory): [store.add_blob(data), digest(wanted[path])]
        for path, data in original.manifest.files.items()
        if data != wanted[path] or path == build.path
    }
    earlier = _own(change, plan)
    outputs = list(dict.fromkeys([*(earlier.outputs if earlier else ()), *edited.outputs]))
    repair = Repair(
        build.file,
        plan.context.user_policy,
        plan.context.automatic_policy,
        files,
        original.sources,
        original.products,
        outputs,
    )
    if earlier:
        blobs = dict.fromkeys([*earlier.superseded, *(pair[0] for pair in earlier.files.values())])
        current = {pair[0] for pair in files.values()}
        repair = repair._replace(
            superseded=tuple(blob for blob in blobs if blob not in current), inputs=earlier.inputs
        )
        state.repairs.remove(earlier)
    state.repairs.append(earlier if earlier and earlier._replace(built=None) == repair else repair)

    shims = {
        build.directory / SHIM_FOLDER / name: data for name, data in plan.compat_headers[1].items()
    }
    for path, data in {**shims, **wanted}.items():
        if data != read_or_empty(path):
            change.write(path, data, keep_time=path in wanted and edited.keeps_manifest_time)
    index.remember(build.path, store.written_outside)


def _own(change: Transaction, plan: Plan) -> Repair | None:
    """Return this extension's record, from an earlier command or an earlier attempt in this one."""
    repairs = change.state.repairs
    own = plan.build.own_repair
    if own in repairs:
        return own
    return repairs[-1] if repairs != change.journal.state.repairs else None
