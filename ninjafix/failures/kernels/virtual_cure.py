"""Choosing the virtual target from which a GPU gets the code that the author meant."""

from __future__ import annotations

from typing import Iterable

from ninjafix.failures.common import Remedy, edit
from ninjafix.failures.kernels.target_moves import Move
from ninjafix.model.targets import Target
from ninjafix.sources.emulation import carrier
from ninjafix.sources.ptx import Effects, idle_kernels, launches_cub


def virtual_cure(move: Move, candidates: Iterable[Target], wanted: list[Effects]) -> Remedy | None:
    """Use the first candidate that compiles, and in which all `wanted` kernels do their work."""
    for virtual in dict.fromkeys(candidates):
        if virtual != move.virtual and _works(move, virtual, wanted):
            return _remedy(move, virtual)
    return None


def _works(move: Move, virtual: Target, wanted: list[Effects]) -> bool:
    toolkit = move.probe.toolkit
    is_emulated = not toolkit.accepts(virtual)
    if not virtual.runs_on(move.capability):
        return False
    if is_emulated and not virtual.capability < toolkit.base_targets[0].capability:
        return False  # only a target that nvcc has retired can be emulated
    kernels, succeeded = move.probe.compiled(virtual)
    if not succeeded or kernels is None:
        return False
    # CUB asks the driver for its kernels' target, and fails on one that nvcc was not given.
    if is_emulated and launches_cub(kernels):
        return False
    return not any(idle_kernels(effects, kernels) for effects in wanted)


def _remedy(move: Move, virtual: Target) -> Remedy:
    source = move.probe.source
    toolkit = move.probe.toolkit
    target = move.target
    if virtual.capability > target.capability:
        own = virtual._replace(kind="sm")
        return edit(f"Also build {own}.", add_targets=(str(own),))
    text = f"Compile its code for sm_{target.name} from {virtual}."
    if toolkit.accepts(virtual):
        return edit(text, virtual_targets=((source, target.name, str(virtual)),))
    return edit(
        f"{text} {toolkit} lacks that target, so a header stands in for it.",
        virtual_targets=((source, target.name, str(carrier(virtual, toolkit.base_targets))),),
        emulated_targets=((source, str(virtual)),),
    )
