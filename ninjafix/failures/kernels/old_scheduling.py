"""Keeps the lanes of a warp in step, for a source that was written when they always were."""

from __future__ import annotations

import os

from ninjafix.failures.common import Finding, Manual
from ninjafix.failures.common.switch_toolkit import other_toolkit, use_toolkit
from ninjafix.failures.kernels.lost_code import gaps_between
from ninjafix.failures.kernels.target_moves import Move
from ninjafix.failures.kernels.virtual_cure import virtual_cure
from ninjafix.model.targets import Target
from ninjafix.sources.conditions import any_test
from ninjafix.sources.lockstep import FIRST_WITHOUT_LOCKSTEP, lockstep_hint, unguarded_exchange

CODE = "meaning-changed"

_PASCAL = Target(60).ptx


def old_scheduling(move: Move, may_repair: bool) -> Finding | None:
    probe = move.probe
    if move.virtual.capability < FIRST_WITHOUT_LOCKSTEP:
        return None
    if any(target.capability >= FIRST_WITHOUT_LOCKSTEP for target in move.authors):
        return None
    exchange = unguarded_exchange(probe.unit)
    line = exchange or (lockstep_hint(probe.unit) if move.authors else "")
    if not line:
        return None
    verb = "relies" if exchange else "may rely"
    message = (
        f"{os.path.basename(probe.source)} {verb} on warps that run in lockstep, "
        f"which {move.virtual} no longer gives."
    )
    # Only a source that tests the target can lose a kernel to the cure.
    wanted = move.kernels if any_test(probe.unit) else {}
    remedy = virtual_cure(move, _candidates(move), [wanted]) if may_repair else None
    if remedy:
        return Finding(CODE, message, remedy, line)
    if not probe.compiled(move.virtual).succeeded:  # its errors come first
        return None
    is_proved = bool(exchange and move.authors)
    advice = "Add __syncwarp() between each write and the read by another lane."
    if not may_repair:
        advice += " Or let `ninjafix fix` keep the old scheduling."
    elif not probe.toolkit.accepts(_PASCAL):
        older = is_proved and other_toolkit(probe.context, lambda t: t.accepts(_PASCAL))
        if older:
            return Finding(CODE, message, use_toolkit(older), line)
        advice += " Or use a torch and a toolkit for CUDA 12, which still has the old scheduling."
    return Finding(CODE, message, Manual(advice), line, advisory=not is_proved)


def _candidates(move: Move) -> list[Target]:
    if not move.authors:  # it may be new code, which must not lose its branches for new GPUs
        missing = gaps_between(move, move.virtual, _PASCAL)
        return [_PASCAL] if all(gap.only_redefined for gap in missing) else []
    toolkit = move.probe.toolkit
    own = move.authors[-1]
    old = [t.ptx for t in toolkit.base_targets if t.capability < FIRST_WITHOUT_LOCKSTEP]
    if toolkit.accepts(own):
        return [own, _PASCAL]
    return [*old[:1], _PASCAL, own]
