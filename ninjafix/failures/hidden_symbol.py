"""A link error from CUDA 13, which hides kernel templates from other source files."""

from __future__ import annotations

from ninjafix.failures.common import (
    BuildContext,
    Failure,
    Finding,
    Findings,
    Messages,
    Retry,
    Stage,
    edit,
)

CODE = "hidden-symbol"

FLAG = "-static-global-template-stub=false"


FAILURE = Failure(
    CODE,
    rank=360,
    summary="Since CUDA 13, a kernel template is not visible outside the file that defines it.",
    cure=Retry("Give nvcc -static-global-template-stub=false."),
    examples=("ld: ops.so: hidden symbol `_Z6kernelIfEvPT_' isn't defined",),
    messages=[
        Messages(
            "hidden symbol '<name=[^']{1,1500}>' <=is(?:n'?t|not)defined>",
            "undefined hidden symbol<=:?'?(?:void)?><name=[\\w:]{1,1500}>",
        )
    ],
    stage=Stage.FLAGS,
)


def in_build(context: BuildContext) -> Findings:
    evidence = context.evidence(CODE)
    toolkit = context.toolkit
    if evidence and toolkit and toolkit.version >= (12, 8):
        message = f"{toolkit} keeps a kernel template private to the file that defines it."
        remedy = edit(f"Give nvcc {FLAG}, the default before CUDA 13.", add_flag=(("nvcc", FLAG),))
        yield Finding(CODE, message, remedy, evidence)
