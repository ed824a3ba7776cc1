"""Finds a package that has no code for the GPU."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from ninjafix.machine.binaries import read_binary
from ninjafix.model.findings import Finding
from ninjafix.model.gpus import Gpu
from ninjafix.model.targets import (
    Target,
    amd_runs,
    files_without_code,
    format_targets,
    runs_code_for,
)
from ninjafix.rules.package_context import PackageContext, names_gpu_target
from ninjafix.rules.rule import Findings


def check(context: PackageContext) -> Findings:
    for name in context.amd_gpus:
        yield from _check_amd(context, name)
    for gpu in context.gpus:
        unusable = {path: _targets_that_fail(context, path, gpu) for path in context.loadable}
        for path, built in context.affected(unusable.get).items():
            if built and not _is_optional(context, path, built, gpu):
                contents = f"{context.name_of(path)} contains {format_targets(built)}"
                message = f"{contents}, which {gpu} cannot run."
                yield Finding("arch-cannot-run", message, context.remedy())
                break


def _targets_that_fail(context: PackageContext, path: Path, gpu: Gpu) -> tuple[Target, ...]:
    """Return those of a source file in the binary. Another file's code does not help it."""
    binary = read_binary(path)
    acts_as = runs_code_for(gpu.capability, context.torch.cuda if context.torch else None)
    lacking = (files_without_code(binary.fatbins if binary else (), each, True) for each in acts_as)
    fewest = min(lacking, key=len)
    return fewest[0] if fewest else ()


def _check_amd(context: PackageContext, gpu: str) -> Findings:
    def unusable(path: Path) -> tuple[str, ...]:
        binary = read_binary(path)
        return binary.amd_targets if binary and not amd_runs(binary.amd_targets, gpu) else ()

    for path, built in list(context.affected(unusable).items())[:1]:
        message = (
            f"{context.name_of(path)} contains {format_targets(built)}, which {gpu} cannot run."
        )
        yield Finding("arch-cannot-run", message, context.remedy())


def _is_optional(context: PackageContext, path: Path, targets: Sequence[Target], gpu: Gpu) -> bool:
    """Whether it looks like an extra for newer or specific GPUs, which is loaded only on those."""
    is_special = all(target.suffix or target.capability > gpu.capability for target in targets)
    names_target = names_gpu_target(context.name_of(path))
    has_others = any(
        other.stem != path.stem and other not in context.variants(path)
        for other in context.extensions
    )
    stem = path.name.partition(".")[0]
    is_main = stem in ("_C", "_ext") or stem.endswith("_cuda") or context.is_imported(path)
    is_main = is_main and len(Path(context.name_of(path)).parts) <= 2
    return bool(
        names_target or (is_special and has_others and not is_main)
    ) and not context.is_imported(path)
