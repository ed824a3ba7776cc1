"""A build, binary or package that has no code for the GPU."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path
from typing import Sequence

from ninjafix.failures.common import (
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Hit,
    Host,
    Manual,
    Messages,
    PackageContext,
    Remedy,
    Retry,
    Stage,
    edit,
    recipe_for,
    reinstall,
)
from ninjafix.failures.common.switch_toolkit import other_toolkit, switch_toolkit, use_toolkit
from ninjafix.machine.binaries import read_binary
from ninjafix.model.gpus import Gpu
from ninjafix.model.targets import (
    Target,
    amd_runs,
    files_without_code,
    format_capability,
    format_targets,
    names_gpu_target,
    picked_by_driver,
)
from ninjafix.model.versions import format_version

CODE = "arch-cannot-run"


_CALLS_EXTENSION = re.compile(r"(?:_C|_cuda|_ext|_kernels?|_backend|ext_module|torch\.ops)\.\w")

FAILURE = Failure(
    CODE,
    rank=450,
    summary="The binary contains no code that this GPU and driver can run.",
    cure=Retry("Rebuild it with a target that the GPU and the driver can run."),
    examples=(
        "CUDA error: no kernel image is available for execution on the device",
        "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
    ),
    details=["If torch.ones(1).cuda() + 1 fails too, the problem is in torch itself."],
    messages=[
        Messages(
            "no kernel image is available",
            "PTX was compiled with an <value=unsupported> toolchain",
            "cudaErrorNoKernelImageForDevice",
            "CUDA_ERROR_NO_BINARY_FOR_GPU",
            "hipErrorNoBinaryForGpu",
            "<=(?:CUDA|HIP|cuda)(?:[Ee]rror|kernelfailed).{0,30}?>invalid device function",
            "<=[Ee]rrorin\\w{1,80}:>invalid device function",
            unless=("torch-cannot-run",),
        )
    ],
    of_package=True,
    stage=Stage.FLAGS,
    when_built=True,
)


def in_log(hit: Hit) -> Hit:
    """CUDA reports a failed launch at some later call, which may be any package's."""
    facts = hit.facts
    if hit.code != CODE or recipe_for(facts.get("owner", "")):
        return hit
    if _CALLS_EXTENSION.search(facts.get("frame_code", "")):
        return hit
    return hit._replace(facts={**facts, "owner": "", "checkout": ""})


def remedy(host: Host, facts: Facts) -> Remedy:
    text = "Build it again for your GPU: TORCH_CUDA_ARCH_LIST must be unset, or include it."
    if facts["value"]:
        text = "Its PTX is newer than the driver. Update that, or build machine code for your GPU."
    if host.work.directory or not facts["owner"]:
        return reinstall.for_unknown(text, host)
    # Its makers may publish a wheel that fits, which `fix` would find.
    return reinstall.for_logged(host, facts, text, bool(recipe_for(facts["owner"])))


def in_build(context: BuildContext) -> Findings:
    binaries = map(read_binary, context.state.binaries if context.state.is_built else ())
    built = [fatbin for binary in binaries if binary for fatbin in binary.fatbins]
    files = built or [context.targets(call) for call in context.nvcc_calls]
    for gpu in context.gpus:
        unusable = context.nvcc_calls and context.files_without_code(files, gpu)
        if unusable and (not context.toolkit or all(map(context.toolkit.accepts, unusable[0]))):
            yield _finding(context, gpu, unusable[0])
    for name in context.policy.amd_gpus:
        calls = (step.call for step in context.compile_steps if step.call.is_hip)
        listed = (",".join(call.values("offload")).split(",") for call in calls)
        targets = next((each for each in listed if not amd_runs(each, name)), None)
        if targets:
            message = f"{name} cannot run {format_targets(targets) or 'the default target'}."
            yield Finding(CODE, message, edit(f"Also build {name}.", add_targets=(name,)))


def _finding(context: BuildContext, gpu: Gpu, targets: tuple[Target, ...]) -> Finding:
    message = f"{gpu} cannot run {format_targets(targets)}."
    specific = context.arch_specific_sources
    if specific and all(context.is_arch_specific(c) for c in context.nvcc_calls if c.sources):
        message += (
            " The source tests for that target, so for another one its kernels would be "
            "compiled out."
        )
        advice = Manual(
            "Use a release of the project that supports this GPU. If the source does have code "
            f"for it, add: --arch {format_capability(gpu.capability)}"
        )
        return Finding(CODE, message, advice, next(iter(specific.values())))
    toolkit = context.toolkit
    requirements = context.requirements
    if any(target.runs_on(gpu.capability) for target in targets):
        driver = format_version(context.machine.driver.cuda or ())
        message += f" Its driver (CUDA {driver}) is too old for PTX from {toolkit}."
    if toolkit is None:
        return Finding(CODE, message, switch_toolkit(context))
    if not toolkit.accepts(Target(gpu.capability)):
        better = other_toolkit(context, requirements.supports_gpus)
        if better:
            return Finding(CODE, message, use_toolkit(better))
    added = requirements.targets_for(gpu, toolkit)
    if not added:
        return Finding(CODE, f"{message} {toolkit} has no target for it.", switch_toolkit(context))
    names = tuple(map(str, added))
    text = f"Also build {format_targets(added)}."
    return Finding(CODE, message, edit(text, add_targets=names, keep_targets=tuple(specific)))


def in_package(context: PackageContext) -> Findings:
    for name in context.amd_gpus:
        yield from _check_amd(context, name)
    for gpu in context.gpus:
        unusable = {path: _targets_that_fail(context, path, gpu) for path in context.loadable}
        for path, built in context.affected(unusable.get).items():
            if built and not _is_optional(context, path, built, gpu):
                contents = f"{context.name_of(path)} contains {format_targets(built)}"
                message = f"{contents}, which {gpu} cannot run."
                yield Finding(CODE, message, context.remedy())
                break


def _targets_that_fail(context: PackageContext, path: Path, gpu: Gpu) -> tuple[Target, ...]:
    """Return those of a source file in the binary. Another file's code does not help it."""
    binary = read_binary(path)
    cuda = context.torch.cuda if context.torch else None
    files = binary.fatbins if binary else ()
    lacking = files_without_code(files, gpu.capability, cuda, True)
    # Where another file has the same targets and this GPU's too, the author left it out of one.
    usable = [set(each) for each in files if picked_by_driver(each, gpu.capability)]
    return next((each for each in lacking if not any(map(set(each).issubset, usable))), ())


def _check_amd(context: PackageContext, gpu: str) -> Findings:
    def unusable(path: Path) -> tuple[str, ...]:
        binary = read_binary(path)
        return binary.amd_targets if binary and not amd_runs(binary.amd_targets, gpu) else ()

    for path, built in islice(context.affected(unusable).items(), 1):
        message = (
            f"{context.name_of(path)} contains {format_targets(built)}, which {gpu} cannot run."
        )
        yield Finding(CODE, message, context.remedy())


def _is_optional(context: PackageContext, path: Path, targets: Sequence[Target], gpu: Gpu) -> bool:
    """Whether it looks like an extra for newer or specific GPUs, which is loaded only on those."""
    is_special = all(target.suffix or target.capability > gpu.capability for target in targets)
    names_target = names_gpu_target(context.name_of(path))
    has_others = any(
        other.stem != path.stem and other not in context.variants(path)
        for other in context.extensions
    )
    stem = path.name.partition(".")[0]
    is_main = stem in ("_C", "_ext") or stem.endswith("_cuda")
    is_main = is_main and len(Path(context.name_of(path)).parts) <= 2
    return (
        names_target or (is_special and has_others and not is_main)
    ) and not context.is_imported(path)
