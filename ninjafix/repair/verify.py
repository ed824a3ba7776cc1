"""The proof, for the outputs of a build."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Callable, ContextManager, Sequence

from ninjafix.builds.graph import OTHER, TORCH_JIT, BuildGraph
from ninjafix.failures.common.build_context import BuildContext
from ninjafix.machine.binaries import defined_symbols, read_binary
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual
from ninjafix.model.targets import amd_runs, format_targets, sorted_targets
from ninjafix.repair.prove_gpu_code import prove_gpu_code
from ninjafix.repair.prove_import import Task, importer, prove_import
from ninjafix.repair.verification import Verification
from ninjafix.system.process import Communicate

_REBUILD_FOR_DRIVER = Manual("Build machine code for that GPU with --arch, or update the driver.")


def loader(context: BuildContext) -> ContextManager[Communicate]:
    python = context.machine.python_for(context.torch)
    return importer(python, context.torch, context.directory, {})


def verify(
    context: BuildContext,
    binaries: Sequence[Path],
    libraries: Sequence[Path],
    must_load: bool,
    ready: Communicate | None = None,
) -> Verification:
    """Verify binaries. With `must_load`, a library that does not load is an error.

    Without it, the library may need others that only its package loads.
    """
    result = Verification()
    _check_targets(context, binaries, result)
    if result.passed:
        are_linked = bool(libraries) and set(binaries) <= set(libraries)
        machine = context.machine
        prove_gpu_code(binaries, context.gpus, machine, _REBUILD_FOR_DRIVER, result, are_linked)
    if libraries:
        with contextlib.nullcontext(ready) if ready else loader(context) as ask:
            _check_loading(context, ask, libraries, must_load, result)
    return result


def verify_outputs(
    context: BuildContext,
    graph: BuildGraph,
    place_of: Callable[[str], Path],
    ready: Communicate | None = None,
) -> Verification:
    """Verify what a manifest builds. `place_of` says where each output really is."""
    binaries = list(map(place_of, graph.products or graph.outputs))
    libraries = list(map(place_of, graph.libraries))
    return verify(context, binaries, libraries, graph.generator in (TORCH_JIT, OTHER), ready)


def _check_targets(context: BuildContext, paths: Sequence[Path], result: Verification) -> None:
    read = list(filter(None, map(read_binary, paths)))
    binaries = [b for b in read if b.fatbins]
    amd = [b.amd_targets for b in read if b.amd_targets]
    if amd:
        _check_amd_targets(context.policy.amd_gpus, amd, result)
    if not binaries:
        if any(binary.is_cuda for binary in read):
            result.unverified.append("GPU code (its CUDA sources have no kernels)")
        elif context.nvcc_calls or (not amd and any(step.call.is_hip for step in context.steps)):
            result.unverified.append("GPU code (no kernels can be read from the binary)")
        return
    targets = format_targets(
        sorted_targets(target for binary in binaries for target in binary.targets)
    )
    for gpu in context.gpus:
        if context.files_without_code(
            [fatbin for binary in binaries for fatbin in binary.fatbins], gpu
        ):
            text = f"Add {gpu.capability / 10} to --arch, or let `ninjafix fix` choose the targets."
            if not context.nvcc_calls:
                text = "Delete the objects of any earlier build (make clean, or build/), and retry."
            if os.environ.get("NVCC_APPEND_FLAGS"):
                text += " NVCC_APPEND_FLAGS is set, and overrides the command line."
            message = f"The binary contains {targets}, which {gpu} cannot run."
            result.findings.append(Finding("arch-cannot-run", message, Manual(text)))
    too_old = context.machine.driver.why_too_old(context.cuda_major)
    if too_old and context.gpus and not context.requested.gpus:
        result.unverified.append(f"that it starts here ({too_old})")


def _check_amd_targets(
    gpus: Sequence[str], files: Sequence[tuple[str, ...]], result: Verification
) -> None:
    targets = format_targets(sorted({target for file in files for target in file}))
    for gpu in (gpu for gpu in gpus if not all(amd_runs(file, gpu) for file in files)):
        message = f"The binary contains {targets}, which {gpu} cannot run."
        remedy = Manual(f"Add {gpu} to --arch, or let `ninjafix fix` choose the targets.")
        result.findings.append(Finding("arch-cannot-run", message, remedy))
    if not gpus:
        result.unverified.append("that your GPU runs it (name one with --gpu)")
        result.verified.append(f"contains {targets}")
    elif not result.findings:
        result.verified.append(f"contains {targets}, for {', '.join(gpus)}")


def _check_loading(
    context: BuildContext,
    ask: Communicate,
    libraries: Sequence[Path],
    must_load: bool,
    result: Verification,
) -> None:
    # A name with Python's tag is that of a package's module, which is imported with its package.
    modules = [p for p in libraries if must_load and f"PyInit_{p.stem}" in defined_symbols(p)]
    task = Task(list(map(str, libraries)), list(map(str, modules)))
    loaded = prove_import(ask, task, context.machine)
    if loaded.unverified:
        result.unverified.append(f"loading ({loaded.unverified[0]})")
    elif not loaded.load_error:
        after = f" after {context.torch}" if context.torch else ""
        result.verified.append(f"finds its libraries and loads{after}")
    elif must_load:
        result.load_error = loaded.load_error
    else:
        result.unverified.append(f"loading (without its package, it gives {loaded.load_error})")
