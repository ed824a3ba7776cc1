"""A C++ standard that is older than the installed headers need."""

from __future__ import annotations

import os

from ninjafix.command.call import Call
from ninjafix.failures.common import (
    GAP,
    BuildContext,
    Failure,
    Finding,
    Findings,
    Messages,
    Retry,
    Stage,
    edit,
)

CODE = "std-too-low"

_GUARDED = ("ATen/ATen.h", "torch/all.h", "torch/extension.h", "torch/torch.h")
_CCCL = ("thrust/", "cub/", "cuda/std/")


FAILURE = Failure(
    CODE,
    rank=250,
    summary="The build asks for an older C++ standard than the headers need.",
    cure=Retry("Raise -std to what the installed headers need."),
    wrong="Do not raise it further: newer standards break old code and old toolkits.",
    examples=("#error C++20 or later compatible compiler is required to use PyTorch.",),
    details=["They need C++{std}."],
    messages=[
        Messages(
            "C++<std> or later compatible compiler is required",
            "You need C++<std> to compile PyTorch",
            "<=error.{0,40}?> requires at least C++<std>",
            "<=error.{0,60}?> requires C++<std>",
            "This file requires compiler and library support for the ISO C++ 20<std> standard",
            "<=note:'std::\\w{1,40}'> is only available from C++<std> onwards",
            "<=error:.{0,60}?> only available with '-std=c++<std>",
            "<=error:.{0,60}?> until C++<std>",
            f"C7525: {GAP}/std:c++<std>",
            f"C2429: {GAP}/std:c++<std>",
            # torch includes these headers itself, so only the standard can be at fault.
            r"<=torch/include/[\w/.+]{1,120}:\d{1,5}:\d{1,4}:error:'{0,4}(?:optional|variant|string_view)>"
            "' in namespace 'std' does not name a",
        )
    ],
    cascades=True,
    stage=Stage.STANDARD,
)


def in_build(context: BuildContext) -> Findings:
    too_low: dict[tuple[int, int, str], list[str]] = {}
    for step in context.compile_steps:
        call = step.call
        std = context.std(call)
        if not call.compiles_cxx:
            continue
        needs = [
            (int(symptom.facts["std"]), "The code")
            for symptom in context.symptoms(CODE, of=step)
            if symptom.facts.get("std", "").isdecimal()
        ]
        if context.torch and 0 < std < context.torch.min_std and _reads_torch(context, call):
            needs.append((context.torch.min_std, str(context.torch)))
        if 0 < std < 17 and (context.cuda_major or 0) >= 13 and _reads_cccl(context, call):
            needs.append((17, f"CUDA {context.cuda_major}'s Thrust"))
        floor, who = max(needs, default=(0, ""))
        # If this minimum is already recorded, nvcc's limit prevents it: see std_mixed.py.
        is_known = all((source, floor) in context.policy.min_std for source in call.sources)
        if floor > std and not (is_known and context.policy.max_nvcc_std):
            too_low.setdefault((std, floor, who), []).extend(call.sources)

    for (std, floor, who), sources in too_low.items():
        names = ", ".join(map(os.path.basename, sources[:3])) + (", ..." if sources[3:] else "")
        given = f"C++{std}" if std else "the compiler's default"
        highest = max(
            context.std(step.call) for step in context.compile_steps if step.call.compiles_cxx
        )
        floors = [(source, floor) for source in sources]
        if highest > floor:
            floors.append(("", highest))  # records that other files already use a higher standard
        message = f"{who} needs C++{floor}, and {given} is used for {names}."
        text = f"Raise the standard to C++{max(floor, highest)} for all files."
        yield Finding(CODE, message, edit(text, min_std=tuple(floors)))


def _reads_torch(context: BuildContext, call: Call) -> bool:
    """Whether a call includes one of torch's headers that reject an old standard."""
    units = context.units(call)
    return any(not os.path.exists(unit.source) for unit in units) or any(
        include.header in _GUARDED and not include.conditional
        for unit in units
        for include in unit.includes(lambda path: not path.startswith("/usr/include"))
    )


def _reads_cccl(context: BuildContext, call: Call) -> bool:
    return any(include.header.startswith(_CCCL) for include in context.includes(call))
