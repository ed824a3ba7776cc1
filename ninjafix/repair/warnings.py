"""Findings about a build that compiles. They also cover changes that the user requested.

One that is not advisory is evidence of a wrong result.
"""

from __future__ import annotations

from typing import Iterator

from ninjafix.command.call import Call
from ninjafix.failures import toolkit_mismatch
from ninjafix.failures.common.build_context import BuildContext
from ninjafix.failures.kernels.dropped_targets import dropped_targets
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual
from ninjafix.sources.standard_tests import standard_test


def warnings(context: BuildContext, whole_extension: bool = True) -> list[Finding]:
    found = list(_other_major(context))
    if context.policy.edits:
        for old, new in zip(context.original.steps, context.steps):
            found += dropped_targets(context, old.call, new.call)
            if not whole_extension:
                found += _changed_standard(context, old.call, new.call)
    return list({f.evidence: f for f in found}.values())


def _other_major(context: BuildContext) -> Iterator[Finding]:
    """`rewrite` and `rebuild` run no rules, and so apply no remedy."""
    for finding in toolkit_mismatch.in_build(context):
        by_hand = Manual("Let it choose a toolkit:", ("ninjafix", "fix", str(context.directory)))
        yield (
            finding._replace(remedy=by_hand)
            if finding.repairable
            else finding._replace(host=context.host)
        )


def _changed_standard(context: BuildContext, old: Call, new: Call) -> Iterator[Finding]:
    """Warn if one file gets a new standard. The others follow only at a link that `run` sees."""
    if old.std != new.std and not context.policy.std:
        for line in filter(None, map(standard_test, context.units(new))):
            message = f"This file now gets C++{new.std}, and its code depends on the standard."
            remedy = Manual(f"To use it for all files, add --std {new.std}.")
            yield Finding("std-mixed", message, remedy, line, advisory=True)
