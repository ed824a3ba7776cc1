"""A compiler that was killed, usually because too many ran at once."""

from __future__ import annotations

from ninjafix.failures.common import (
    BuildContext,
    Failure,
    Finding,
    Findings,
    Messages,
    SetVariable,
    Stage,
)
from ninjafix.model.remedies import LimitJobs

CODE = "out-of-memory"


FAILURE = Failure(
    CODE,
    rank=340,
    summary="The compiler was killed, or gave up, because it ran out of memory.",
    cure=SetVariable(
        "Compile fewer files at once, or give the machine or the container more memory.",
        "MAX_JOBS",
        "1",
    ),
    examples=(
        "c++: fatal error: Killed signal terminated program cc1plus",
        "FAILED: [code=137] k.o",
    ),
    messages=[
        Messages(
            "Killed signal terminated program",
            "internal compiler error: <=(?:Killed|已杀死)>",
            "已杀死 signal terminated program",
            "FAILED: [code=137]",
            "virtual memory exhausted",
            "cc1plus: out of memory",
            "<=(?:cicc|ptxas|cudafe\\+\\+)'> died due to signal 9",
            "terminated with signal 9",
            "unable to execute command: Killed",
            "LLVM ERROR: out of memory",
            "Catastrophic error: out of memory",
            "ptxas fatal : Memory allocation failure",
            "error C1060",
            "error C1076",
        ),
        Messages(
            "<=(?=K)>Killed",
            "<=exit(?:code|status):?>137",
            needs="compiling",
            unless=("loaded",),
            whole=True,
        ),
        Messages("<=(?=K)>Killed", needs="build-failed", whole=True),
    ],
    stage=Stage.PLATFORM,
    of_machine=True,
)


def in_build(context: BuildContext) -> Findings:
    jobs = context.jobs // 2
    if context.symptoms(CODE) and jobs:
        yield Finding(CODE, "A compiler ran out of memory.", LimitJobs(f"Use -j {jobs}.", jobs))
