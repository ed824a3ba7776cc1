"""Finds source code for a GPU target that a repair no longer builds."""

from __future__ import annotations

from typing import Iterator

from ninjafix.command.call import Call
from ninjafix.command.gencode import targets_of
from ninjafix.model.catalogue import CATALOGUE
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual
from ninjafix.rules.context import BuildContext
from ninjafix.sources.conditions import feature_test, target_test


def dropped_targets(context: BuildContext, old: Call, new: Call) -> Iterator[Finding]:
    kept = {target.name for target in targets_of(new)}
    capabilities = {target.capability for target in targets_of(new)}
    for target in (target for target in targets_of(old) if target.name not in kept):
        is_gone = target.suffix or target.capability not in capabilities
        units = context.units(new) if is_gone else []
        lines = (
            (target.suffix and feature_test(u)) or target_test(u, target.capability) for u in units
        )
        for line in filter(None, lines):
            message = f"The source has code only for sm_{target.name}, which is no longer built."
            yield Finding("arch-dropped", message, Manual(CATALOGUE["arch-dropped"].cure), line)
