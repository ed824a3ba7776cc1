"""Warnings about a repair that builds. They also cover changes that the user requested."""

from __future__ import annotations

from typing import Iterator

from ninjafix.command.call import Call
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual
from ninjafix.rules.context import BuildContext
from ninjafix.rules.dropped_targets import dropped_targets
from ninjafix.rules.switch_toolkit import describe_mismatch
from ninjafix.sources.standard_tests import standard_test
from ninjafix.toolchain.choose import major_differs


def warnings(context: BuildContext, whole_extension: bool = True) -> list[Finding]:
    found = list(_chosen_toolkit(context))
    for old, new in zip(context.original.steps, context.steps) if context.policy.edits else ():
        found += dropped_targets(context, old.call, new.call)
        found += () if whole_extension else _changed_standard(context, old.call, new.call)
    return list({f.evidence: f._replace(advisory=True) for f in found}.values())


def _chosen_toolkit(context: BuildContext) -> Iterator[Finding]:
    toolkit, torch = context.toolkit if context.user_chose_toolkit else None, context.torch
    if toolkit and torch and major_differs(toolkit, torch):
        text = "It is used as you asked. Two CUDA runtimes will be loaded, so test the results."
        yield Finding("toolkit-mismatch", describe_mismatch(toolkit, torch), Manual(text))


def _changed_standard(context: BuildContext, old: Call, new: Call) -> Iterator[Finding]:
    """Warn if one file gets a new standard. Without a manifest, the others cannot be changed."""
    if old.std != new.std and not context.policy.std:
        for line in filter(None, map(standard_test, context.units(new))):
            message = f"This file now gets C++{new.std}, and its code depends on the standard."
            remedy = Manual(f"To use it for all files, add --std {new.std}.")
            yield Finding("std-mixed", message, remedy, line)
