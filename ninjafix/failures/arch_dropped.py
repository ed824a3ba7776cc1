"""A kernel that a change of targets leaves without its code. `kernels/` asks nvcc about it."""

from __future__ import annotations

from ninjafix.failures.common import (
    BuildContext,
    Failure,
    Findings,
    Messages,
    Retry,
    Stage,
)

CODE = "arch-dropped"


FAILURE = Failure(
    CODE,
    rank=460,
    summary="A change of GPU targets leaves a kernel without its code.",
    cure=Retry(
        "Compile it from the target that it was written for. If the GPU cannot run that, use a "
        "release that supports the GPU."
    ),
    messages=[
        # ninjafix's own finding, pasted back.
        Messages(CODE, whole=True)
    ],
    is_wrong_result=True,
    # It runs late, since nvcc can answer only once the other repairs are in the commands.
    stage=Stage.SPEED,
    when_built=True,
)


def in_build(context: BuildContext) -> Findings:
    from ninjafix.failures.kernels.changed import changed_kernels  # slow, and not needed for a log

    return changed_kernels(context, may_repair=True)
