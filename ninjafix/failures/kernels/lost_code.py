"""Finds the code that a source loses when its virtual target changes."""

from __future__ import annotations

from typing import NamedTuple

from ninjafix.failures.kernels.target_moves import Move
from ninjafix.model.targets import Target
from ninjafix.sources.branches import Gap, gaps
from ninjafix.sources.conditions import any_test, feature_test, tested_capabilities
from ninjafix.sources.ptx import WRITES, Effects, idle_kernels, may_be_idle

_OLD = Target(60).ptx  # takes the branch of any test like `< 700`


class Loss(NamedTuple):
    """What a source has for one virtual target, and lacks as it is built."""

    reference: Target
    line: str
    kernels: list[str]  # those left idle or with another result; none if the loss may be harmless
    effects: Effects  # of all kernels, for the reference
    is_partial: bool = False  # those kernels still work on their data


def losses(move: Move) -> list[Loss]:
    """Preprocessing is quick and compiling is not, so only a source with gaps is compiled."""
    probe = move.probe
    if not any_test(probe.unit):
        return []
    found = []
    for reference in _references(move):
        missing = gaps_between(move, reference, move.virtual)
        built = probe.compiled(move.virtual).kernels if missing else None
        if built is None:  # nothing is missing, or the build is going to fail
            continue
        effects = _reference_effects(move, reference, built, missing)
        idle = idle_kernels(effects, built)
        gap = max(missing, key=lambda g: (g.lacks_kernel, bool(g.results), g.lacks_statements))
        is_meant = reference == (move.nearest or min(move.authors, default=None))
        # With no target named, what only older GPUs get is taken for their workaround.
        matters = is_meant or (not move.authors and reference > move.virtual)
        changed = changed_results(move, reference, move.virtual) if matters else []
        if changed:
            effects = probe.compiled(reference).kernels or effects
        if idle or changed or (gap.lacks_statements and is_meant):
            kernels = list(dict.fromkeys(idle + changed))
            found.append(Loss(reference, gap.line, kernels, effects, not idle))
    return found


def changed_results(move: Move, reference: Target, virtual: Target) -> list[str]:
    """Return the kernels that, for `virtual`, lack a statement which computes their result."""
    places = tuple(place for gap in gaps_between(move, reference, virtual) for place in gap.results)
    return move.probe.kernels_using(reference, places) if places else []


def gaps_between(move: Move, reference: Target, virtual: Target) -> list[Gap]:
    old = move.probe.preprocessed(reference)
    new = move.probe.preprocessed(virtual)
    return [] if old is None or new is None else gaps(old, new)


def _references(move: Move) -> list[Target]:
    """Return the virtual targets that the source may be written for, the likeliest first."""
    own = Target(move.capability).ptx
    unit = move.probe.unit
    if move.authors:
        found = [move.nearest or own, own, *reversed(move.authors)]
    else:
        tested = {Target(capability).ptx for capability in tested_capabilities(unit)}
        newest = move.probe.toolkit.base_targets[-1].ptx
        found = [own, *sorted(tested | {_OLD, newest}, reverse=True)]
        if feature_test(unit):
            found[1:1] = [target for each in found for target in _with_suffixes(each)]
    return [target for target in dict.fromkeys(found) if target != move.virtual]


def _with_suffixes(target: Target) -> list[Target]:
    if target.capability >= 100:
        return [target._replace(suffix="f"), target._replace(suffix="a")]
    return [target._replace(suffix="a")] if target.capability == 90 else []


def _reference_effects(
    move: Move, reference: Target, built: Effects, missing: list[Gap]
) -> Effects:
    if not (may_be_idle(built) or any(gap.lacks_kernel for gap in missing)):
        return {}
    effects = move.probe.compiled(reference).kernels
    if effects is not None:
        return effects
    if move.probe.toolkit.accepts(reference) or reference < move.virtual:
        return {}
    # The code for that target is too new for this nvcc, so the kernels without code must be its.
    return {name: effects or WRITES for name, effects in built.items()}
