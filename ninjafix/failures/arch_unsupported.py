"""A GPU target that the compiler does not support."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import os

from ninjafix.command.call import NVCC_VARIABLES, Command
from ninjafix.command.gencode import target_flags, targets_of
from ninjafix.failures.common import (
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Messages,
    Remedy,
    Retry,
    Stage,
    edit,
)
from ninjafix.failures.common.switch_toolkit import other_toolkit, switch_toolkit, use_toolkit
from ninjafix.machine.releases import known_releases, releases_with
from ninjafix.machine.toolkits import Toolkit
from ninjafix.model.targets import Target, format_targets, sorted_targets
from ninjafix.model.versions import format_version

CODE = "arch-unsupported"


FAILURE = Failure(
    CODE,
    rank=190,
    summary="The compiler does not know a GPU target that the build asks for.",
    cure=Retry(
        "Drop the target if no GPU needs it; else use a toolkit that knows it; else build the "
        "highest known target with PTX."
    ),
    wrong="Do not lower the target to 7.5 without PTX, or drop your own GPU's: that compiles, "
    'then fails with "no kernel image".',
    examples=("nvcc fatal : Unsupported gpu architecture 'compute_86'",),
    details=["It rejects {target}."],
    messages=[
        Messages(
            "Unsupported gpu architecture '<target>'",
            "Unsupported gpu architecture",
            "Value '<target>' is not defined for option '<=gpu->",
            "Value '<target>' is not defined for option '<=arch>",
            "unsupported <=(?:CUDA|HIP)> gpu architecture: <target>",
            "invalid target ID '<target>'",
            "invalid offload arch <=.{0,30}?><target>",
            "Unknown arch name '<target>'",
        ),
        Messages(
            r"<=(?:CK_BUFFER_RESOURCE|needstargetfeature|notsupportedonthisGPU).{0,900}?>when compiling for <target>",
            summary="The source has no code for one of the GPU targets, "
            "often that of integrated graphics.",
            cure=Retry(
                "Build only for the GPU that will run it, such as gfx1100.",
                gpu=True,
                from_start=True,
            ),
        ),
    ],
    stage=Stage.TOOLKIT,
)


def describe(host: Host, facts: Facts) -> str:
    releases = releases_with(facts["target"].partition("_")[2])
    if releases and releases[0].first >= (10,):
        return f"{FAILURE.summary} It needs CUDA {format_version(releases[0].first)} or newer."
    return f"{FAILURE.summary} CUDA {_dropped_in(facts)} dropped it." if _dropped_in(facts) else ""


def remedy(host: Host, facts: Facts) -> Remedy | None:
    if not _dropped_in(facts):
        return None
    return Retry(
        "Remove it from TORCH_CUDA_ARCH_LIST or the project's -gencode flags. "
        "A GPU that old needs an older toolkit."
    )


def _dropped_in(facts: Facts) -> int | None:
    releases = releases_with(facts["target"].partition("_")[2])
    is_old = releases and releases[0].first < (10,) and releases[-1] != known_releases()[-1]
    return releases[-1].last[0] + 1 if is_old else None


def in_build(context: BuildContext) -> Findings:
    toolkit = context.toolkit
    if toolkit is None or toolkit.defect or context.requirements.mismatches(toolkit):
        return
    flags = [flag for call in context.nvcc_calls for flag in target_flags(call)]
    named = sorted_targets(target for flag in flags for target in flag.targets + flag.virtual)
    unknown = [target for target in named if not toolkit.accepts(target)]
    broken = [flag for flag in flags if flag.broken]
    if unknown:
        yield _unknown_targets(context, toolkit, unknown)
    elif broken and not broken[0].targets:
        message = "A target has no number. This happens when a script looks for a GPU and has none."
        added = [t for gpu in context.gpus for t in context.requirements.targets_for(gpu, toolkit)]
        cure = edit(f"Build {format_targets(added)}.", add_targets=tuple(map(str, added)))
        yield Finding(CODE, message, cure if added else Manual("Name the GPU: --gpu A100"))
    elif broken:
        cure = edit("Write it as one word.", add_targets=tuple(map(str, broken[0].targets)))
        yield Finding(CODE, "A -gencode flag has a space in it, which nvcc rejects.", cure)
    else:
        yield from _targets_in_variables(toolkit)


def _targets_in_variables(toolkit: Toolkit) -> Findings:
    for name in NVCC_VARIABLES:
        calls = Command(f"nvcc {' '.join(os.environ.get(name, '').split())}").calls()
        unknown = format_targets(t for c in calls for t in targets_of(c) if not toolkit.accepts(t))
        if unknown:
            message = f"{toolkit} cannot compile for {unknown}, which the variable {name} requests."
            yield Finding(CODE, message, Manual(f"Remove it from the variable {name}."))


def _unknown_targets(context: BuildContext, toolkit: Toolkit, unknown: list[Target]) -> Finding:
    """Move to another toolkit if the build needs these targets. Otherwise drop them."""
    known = toolkit.base_targets
    requirements = context.requirements
    names = format_targets(dict.fromkeys(f"sm_{target.name}" for target in unknown))
    message = f"{toolkit} cannot compile for {names}; it supports {known[0]} to {known[-1]}."
    if context.requested.arch or requirements.why_unfit(toolkit):
        return Finding(CODE, message, switch_toolkit(context))
    specific = list(filter(context.is_arch_specific, context.nvcc_calls))
    left = [t for call in specific for t in context.targets(call) if t not in unknown]
    if specific and not left and all(c in specific for c in context.nvcc_calls if c.sources):
        message += " For another target its kernels would be compiled out."
        cure = switch_toolkit(context, lambda t: all(map(t.accepts, unknown)), newer=True)
        return Finding(CODE, message, cure, next(iter(context.arch_specific_sources.values())))

    kept = [tuple(t for t in context.targets(c) if t not in unknown) for c in context.nvcc_calls]
    gpus = [gpu for gpu in context.gpus if not all(kept) or context.files_without_code(kept, gpu)]
    too_new = max(unknown).capability > known[-1].capability
    # With no GPU known, a build that has only newer targets is meant for those GPUs.
    required = unknown if too_new and not (context.gpus or all(kept)) else []
    if required or (gpus and not requirements.supports_gpus(toolkit)):
        better = other_toolkit(
            context, lambda t: requirements.supports_gpus(t) and all(map(t.accepts, required))
        )
        if better:
            return Finding(CODE, message, use_toolkit(better))

    added = [target for gpu in gpus for target in requirements.targets_for(gpu, toolkit)]
    if not context.gpus and not all(kept):
        older = (target for target in known if target.capability <= max(unknown).capability)
        added = [max(older, default=known[0])]
    added += _ptx_to_add(context, [target for targets in kept for target in targets], added)
    text = f"Drop {names}"
    if added:
        text += f", and build {format_targets(sorted_targets(added))}"
    text += "." if context.gpus else ". No GPU is known (see --gpu), so the other targets are kept."
    unchanged = [call for call in specific if not set(context.targets(call)) & set(unknown)]
    sources = tuple(source for call in unchanged for source in call.sources)
    drop = tuple(map(str, unknown))
    add = tuple(map(str, added))
    return Finding(
        CODE, message, edit(text, drop_targets=drop, add_targets=add, keep_targets=sources)
    )


def _ptx_to_add(context: BuildContext, kept: list[Target], added: list[Target]) -> list[Target]:
    """Return PTX for the highest target, if the build would lose its PTX or all its targets."""
    had_ptx = any(t.is_ptx for call in context.nvcc_calls for t in context.targets(call))
    is_wanted = (had_ptx or not kept) and not (
        context.policy.no_ptx or any(t.is_ptx for t in kept + added)
    )
    highest = max((target for target in added + kept if not target.suffix), default=None)
    return [highest.ptx] if highest and is_wanted else []
