"""Finds kernels that a change of targets leaves without their code, or with another meaning."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from ninjafix.failures.common import (
    BuildContext,
    Finding,
    Findings,
    Manual,
    Remedy,
    edit,
)
from ninjafix.failures.common.switch_toolkit import switch_toolkit
from ninjafix.failures.kernels.dispatch import (
    Losses,
    any_kernel_works,
    host_asks_capability,
    is_chosen_at_run_time,
)
from ninjafix.failures.kernels.lost_code import Loss, changed_results, losses
from ninjafix.failures.kernels.old_scheduling import old_scheduling
from ninjafix.failures.kernels.target_moves import Move, target_moves
from ninjafix.failures.kernels.virtual_cure import virtual_cure
from ninjafix.model.symbols import names_in
from ninjafix.model.targets import format_capability

CODE = "arch-dropped"


def changed_kernels(context: BuildContext, may_repair: bool) -> Findings:
    toolkit = context.toolkit if context.machine.building else None  # which splits every command
    if not (toolkit and toolkit.base_targets):
        return
    by_source: dict[str, list[Move]] = {}
    for move in target_moves(context, toolkit):
        by_source.setdefault(move.probe.source, []).append(move)
    # The moves of one source share nvcc's answers, so they stay in one thread.
    sources = by_source.values()
    with ThreadPoolExecutor(max(context.jobs, 1)) as pool:
        parts = pool.map(lambda moves: [(move, losses(move)) for move in moves], sources)
        lost = dict(chain.from_iterable(parts))
        found = list(pool.map(lambda moves: list(_findings(moves, lost, may_repair)), sources))
    yield from chain.from_iterable(found)


def _findings(moves: list[Move], lost: Losses, may_repair: bool) -> Findings:
    for move in moves:
        finding = _lost_code(move, lost, may_repair) if lost[move] else None
        if finding:
            yield finding
        if not finding or finding.advisory:
            yield from filter(None, [old_scheduling(move, may_repair)])


def _lost_code(move: Move, lost: Losses, may_repair: bool) -> Finding | None:
    idle = [loss for loss in lost[move] if loss.kernels]
    # The host may make up for what a newer GPU's kernel leaves out, and must not do so twice.
    is_partial = all(loss.is_partial and loss.reference == move.nearest for loss in idle)
    if not idle or (is_partial and host_asks_capability(move)):
        return _lost_statements(move, lost[move][0], may_repair)
    others_work = any_kernel_works(move, lost)
    meant = [
        loss
        for loss in idle
        if loss.reference == move.nearest or loss.reference.capability == move.capability
    ]
    if others_work and move.nearest and not meant:
        return None  # the author's build for such a GPU has the same empty kernels
    is_dispatched = others_work and is_chosen_at_run_time(move, idle)
    if is_dispatched and not move.authors:  # an older target would slow all its other kernels
        candidates = [loss.reference for loss in meant]
    else:
        candidates = [loss.reference for loss in idle] + [move.probe.toolkit.base_targets[0].ptx]
    # Where nvcc lacks 10.0f, 10.0a has the same features.
    candidates += [target._replace(suffix="a") for target in candidates if target.suffix == "f"]
    candidates.sort(key=lambda target: not move.probe.toolkit.accepts(target))

    first = idle[0]
    message = (
        f"The kernel {names_in(first.kernels[0])[-1]} has code for {first.reference} that is "
        f"compiled out for {move.virtual}, which a {format_capability(move.capability)} GPU gets."
    )
    wanted = [move.kernels, *(loss.effects for loss in idle)]
    partial = [loss for loss in idle if loss.is_partial]
    whole = (
        target
        for target in candidates
        if not any(changed_results(move, loss.reference, target) for loss in partial)
    )
    remedy = virtual_cure(move, whole, wanted) if may_repair else None
    if remedy:
        return Finding(CODE, message, remedy, first.line)
    if is_dispatched:
        advice = Manual("The program seems to choose its kernels by GPU. Check that it does.")
        return Finding(CODE, message, advice, first.line, advisory=True)
    return Finding(CODE, message, _last_resort(move, first, lost, may_repair), first.line)


def _lost_statements(move: Move, loss: Loss, may_repair: bool) -> Finding:
    """Each kernel still works on its data, so the statements may have been optional."""
    message = f"Code for {loss.reference} is compiled out for {move.virtual}, with no fallback."
    is_safe = move.probe.toolkit.accepts(loss.reference) and not host_asks_capability(move)

    remedy = (
        virtual_cure(move, [loss.reference], [move.kernels]) if may_repair and is_safe else None
    )
    advice = Manual("Check that the kernels do not need it.")
    return Finding(CODE, message, remedy or advice, loss.line, advisory=not remedy)


def _last_resort(move: Move, loss: Loss, lost: Losses, may_repair: bool) -> Remedy:
    toolkit = move.probe.toolkit
    reference = loss.reference
    if not may_repair:
        return Manual("Keep that target in --arch, or let `ninjafix fix` try to keep the code.")
    others = (each for each in lost if each.probe.source == move.probe.source)
    if move.is_guess and any(not lost[other] or _has_cure(other, lost) for other in others):
        names = (str(move.target), str(move.target.ptx))
        return edit(f"Leave out {move.target}.", drop_targets=names)
    is_too_new = not toolkit.accepts(reference) and reference > toolkit.base_targets[0]
    if is_too_new and reference.runs_on(move.capability):
        return switch_toolkit(
            move.probe.context, lambda other: other.accepts(reference), newer=True
        )
    return Manual(
        "Use a release of the project that supports this GPU, or give the kernel a branch for it. "
        "If the program never launches it there, name the GPU in the project's own targets "
        "(its -gencode flags, or else TORCH_CUDA_ARCH_LIST or CUDAARCHS)."
    )


def _has_cure(move: Move, lost: Losses) -> bool:
    return any(loss.reference.runs_on(move.capability) for loss in lost[move])
