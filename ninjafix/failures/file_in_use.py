"""A binary that must be linked again while a running program has it loaded."""

from __future__ import annotations

from ninjafix.failures.common import BuildContext, Failure, Finding, Findings, Messages, RunAgain

CODE = "file-in-use"


FAILURE = Failure(
    CODE,
    rank=180,
    summary="Windows cannot replace a library while a running program has it loaded.",
    cure=RunAgain(
        "Close each Python that has imported it, such as a notebook or ComfyUI, and try again."
    ),
    examples=("LINK : fatal error LNK1168: cannot open ext.pyd for writing",),
    messages=[
        Messages(
            r"LNK1168: <=.{1,300}?\.(?:pyd|dll)>",
            r"LNK1104: <=.{1,300}?\.pyd>",
            r"lld-link: error: failed to write <=.{1,300}?\.pyd'?>: permission denied",
            r"[WinError 5] <=.{1,300}?\.pyd>",
        )
    ],
)


def in_build(context: BuildContext) -> Findings:
    for name in context.state.in_use:
        message = f"A running program has loaded {name}, so Windows will not replace it."
        yield Finding(CODE, message, FAILURE.cure)
