"""Warns of source code for a GPU target that a plan no longer builds, where nvcc may not be run."""

from __future__ import annotations

from typing import Iterator

from ninjafix.command.call import Call
from ninjafix.command.gencode import virtual_targets
from ninjafix.failures.common import BuildContext, Finding, Manual
from ninjafix.sources.conditions import feature_test, target_test

_ADVICE = Manual("`ninjafix fix` asks nvcc whether a kernel needs it, and then keeps its code.")


def dropped_targets(context: BuildContext, old: Call, new: Call) -> Iterator[Finding]:
    """This is a suspicion from the text alone. For a build, `arch_dropped` has evidence."""
    if context.machine.building or context.state.is_built:
        return
    kept = set(virtual_targets(new).values())
    for target in sorted(set(virtual_targets(old).values()) - kept):
        is_gone = target.suffix or all(each.capability != target.capability for each in kept)
        if not is_gone:
            continue
        for unit in context.units(new):
            line = (target.suffix and feature_test(unit)) or target_test(unit, target.capability)
            if line:
                message = f"The source tests for sm_{target.name}, which is no longer built."
                yield Finding("arch-dropped", message, _ADVICE, line, advisory=True)
