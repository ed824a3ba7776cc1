"""A C++ standard that the compiler does not support."""

from __future__ import annotations

from ninjafix.failures.common import (
    BuildContext,
    EditCommands,
    Failure,
    Finding,
    Findings,
    Messages,
    Retry,
    Stage,
    edit,
)
from ninjafix.failures.common.switch_toolkit import switch_toolkit

CODE = "std-unsupported"


_STD = r"<=(?:c|gnu)\+\+><std>"

FAILURE = Failure(
    CODE,
    rank=210,
    summary="The compiler does not know the C++ standard that the build asks for.",
    cure=Retry(
        "Use a newer toolkit or compiler. Lower the standard only if torch's headers allow it."
    ),
    wrong="Do not just lower -std: torch's headers then fail with hundreds of errors.",
    examples=("nvcc fatal : Value 'c++17' is not defined for option 'std'",),
    details=["It rejects C++{std}."],
    messages=[
        Messages(
            f"Value '{_STD}' is not defined for option 'std'",
            f"unrecognized command<=-?>line option '-std={_STD}",
            f"invalid value '{_STD}' in '-std=",
        )
    ],
    stage=Stage.STANDARD,
    of_machine=True,
)


def in_build(context: BuildContext) -> Findings:
    toolkit = context.toolkit
    std = max((call.std or 0 for call in context.nvcc_calls), default=0)
    if not (toolkit and toolkit.max_std):
        return
    if std > toolkit.max_std:
        newest = toolkit.max_std
        remedy = switch_toolkit(context, lambda other: (other.max_std or 0) >= std)
        if not isinstance(remedy, EditCommands) and context.requirements.min_std <= newest:
            text = f"Use C++{newest} for all files, which torch's headers allow."
            remedy = edit(text, max_nvcc_std=newest)
        yield Finding(CODE, f"{toolkit} does not support C++{std}, only up to C++{newest}.", remedy)
    elif any(value.startswith("gnu") for c in context.nvcc_calls for value in c.values("std")):
        own = tuple((source, c.std or std) for c in context.nvcc_calls for source in c.sources)
        remedy = edit(f"Give it c++{std}.", own_std=own)
        yield Finding(CODE, f"{toolkit} does not accept gnu++{std}.", remedy)
