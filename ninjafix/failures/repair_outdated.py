"""A repair that is no longer in effect."""

from __future__ import annotations

from ninjafix.failures.common import (
    BuildContext,
    Failure,
    Finding,
    Findings,
    Messages,
    Rebuild,
    Retry,
)

CODE = "repair-outdated"


FAILURE = Failure(
    CODE,
    rank=490,
    summary="The sources, torch or the commands have changed since the repair.",
    cure=Retry("Apply the saved repair again."),
    examples=(
        "ld: ninjafix: a source changed since this build was repaired. Run: ninjafix rebuild",
    ),
    messages=[
        Messages(
            "a source changed since this build was repaired",
            "ninjafix_a_source_changed_run_ninjafix_rebuild",
        ),
        # ninjafix's own finding, pasted back.
        Messages(CODE, whole=True),
    ],
    is_wrong_result=True,
    when_built=True,
)


def in_build(context: BuildContext) -> Findings:
    if context.state.outdated:
        message = f"The repair is not in effect: {context.state.outdated}."
        yield Finding(CODE, message, Rebuild(FAILURE.cure.description))
