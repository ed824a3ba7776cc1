"""A file that does not compile with the standard that the other files need."""

from __future__ import annotations

import os

from ninjafix.failures.common import (
    BuildContext,
    Failure,
    Finding,
    Findings,
    Manual,
    Messages,
    Retry,
    Step,
    edit,
)
from ninjafix.sources.standard_tests import standard_test

CODE = "std-mixed"


FAILURE = Failure(
    CODE,
    rank=260,
    summary="The files of one extension need different C++ standards.",
    cure=Retry(
        "Change the file that fails, so that one standard compiles them all. ninjafix mixes "
        "standards only if the sources do not test __cplusplus."
    ),
    wrong="Do not mix them by hand: a type that depends on __cplusplus gets two layouts.",
    messages=[
        # ninjafix's own finding, pasted back.
        Messages(CODE, whole=True)
    ],
)


def in_build(context: BuildContext) -> Findings:
    if not (context.automatic_policy.min_std or context.automatic_policy.max_nvcc_std):
        return
    for old, step in zip(context.original.steps, context.steps):
        wanted = _own_standard(context, step, context.user_policy.std or context.std(old.call))
        if not wanted or wanted == context.std(step.call):
            continue
        names = ", ".join(map(os.path.basename, step.call.sources))
        message = (
            f"{names} does not compile as C++{context.std(step.call)}, which other files need."
        )
        others = [
            s for s in context.compile_steps if s is not step and context.std(s.call) != wanted
        ]
        test = _standard_test(context, [step]) and _standard_test(context, others)
        if test:
            message += " The code depends on the standard, so the files cannot differ."
            yield Finding(CODE, message, Manual("Change that file, or use a newer toolkit."), test)
        else:
            own = tuple((source, wanted) for source in step.call.sources)
            yield Finding(CODE, message, edit(f"Compile it as C++{wanted}.", own_std=own))


def _own_standard(context: BuildContext, step: Step, original: int) -> int | None:
    """Return a file's known minimum standard, or its original one if the common one failed."""
    call = step.call
    if not call.compiles_cxx or any(source in call.sources for source, _ in context.policy.own_std):
        return None
    needs = [floor for source, floor in context.policy.min_std if source in call.sources]
    wanted = max(needs, default=original if context.symptoms("unrecognised", of=step) else 0)
    ceiling = context.policy.max_nvcc_std
    if ceiling and wanted > ceiling:
        return None if call in context.nvcc_calls else wanted
    return None if needs else wanted


def _standard_test(context: BuildContext, steps: list[Step]) -> str:
    units = (unit for step in steps for unit in context.units(step.call))
    return next(filter(None, map(standard_test, units)), "")
