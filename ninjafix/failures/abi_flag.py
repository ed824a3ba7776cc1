"""A build that hard-codes another C++ library ABI than torch's."""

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

CODE = "abi-flag"

_FLAG = "-D_GLIBCXX_USE_CXX11_ABI="

FAILURE = Failure(
    CODE,
    rank=365,
    summary="The project sets _GLIBCXX_USE_CXX11_ABI to another value than torch was built with.",
    cure=Retry("Build it with torch's value."),
    examples=("abi-flag  torch 2.11.0 needs -D_GLIBCXX_USE_CXX11_ABI=1.",),
    # ninjafix's own finding, pasted back. The loader's error is that of any stale binary.
    messages=[Messages(CODE, whole=True)],
    stage=Stage.FLAGS,
)


def in_build(context: BuildContext) -> Findings:
    torch = context.torch
    for step in context.compile_steps:
        flags = [word for word in step.call.arguments if word in (f"{_FLAG}0", f"{_FLAG}1")]
        uses_torch = torch and any(torch.directory in d for d in step.call.values("include_dir"))
        if not (flags and torch and uses_torch) or torch.cxx11_abi is None:
            continue
        right = f"{_FLAG}{int(torch.cxx11_abi)}"
        if flags[-1] != right:
            remedy = edit(
                f"Use {right}.",
                remove_flag=(("cxx", flags[-1]), ("nvcc", flags[-1])),
                add_flag=(("cxx", right), ("nvcc", right)),
            )
            yield Finding(CODE, f"With {flags[-1]} it could not be loaded into {torch}.", remedy)
            return
