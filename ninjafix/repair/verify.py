"""Verifying that a binary contains code for the GPU, and that it loads."""

from __future__ import annotations

import contextlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import ContextManager, Mapping, Sequence

from ninjafix.machine.binaries import defined_symbols, read_binary
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual
from ninjafix.model.targets import amd_runs, format_targets, sorted_targets
from ninjafix.packages.distribution import canonical_name
from ninjafix.rules.context import BuildContext
from ninjafix.rules.package_context import PackageContext
from ninjafix.system.process import Communicate, Output, run_program, started

LOAD_TIMEOUT = 300

# Runs in the user's interpreter, which may be 3.6. It exits without running destructors,
# since CUDA's can crash where there is no driver.
_LOAD = """
import sys
sys.path = [entry for entry in sys.path if entry]
import ctypes, os
def leave(status, message=""):
    print(message, flush=True)
    os._exit(status)
site = sys.argv[1]
if site:
    if site not in sys.path:
        sys.path.insert(0, site)
    try:
        import torch
    except BaseException as error:
        leave(3, "%s: %s" % (type(error).__name__, error))
for path in map(os.fsdecode, filter(None, sys.stdin.buffer.read().split(b"\\0"))):
    try:
        ctypes.CDLL(path, getattr(os, "RTLD_NOW", 0))
    except OSError as error:
        leave(4, "ImportError: %s" % error)
leave(0)
"""
# Imports each module that is named, after torch, with some folders first on the path.
_IMPORT = """
import importlib, json, os, sys
first, names = json.loads(sys.argv[1])
sys.path = first + [entry for entry in sys.path if entry]
for name in ["torch"] + names:
    try:
        importlib.import_module(name)
    except BaseException as error:
        # On Windows, a library for torch.ops.load_library has a PyInit_ that returns NULL.
        if "." in name and "failed without raising an exception" in str(error):
            continue
        print("%s: %s" % (type(error).__name__, " ".join(str(error).split())), flush=True)
        os._exit(3 if name == "torch" else 4)
os._exit(0)
"""
_TORCH_FAILED = 3
_NO_DRIVER = re.compile(r"lib(cuda|nvidia-ml)\.so[.\d]*: cannot open")


@dataclass
class Verification:
    verified: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    load_error: str = ""

    @property
    def passed(self) -> bool:
        return not (self.findings or self.load_error)


def loader(context: BuildContext) -> ContextManager[Communicate]:
    """Start a Python that imports torch, which takes seconds, and then waits for libraries."""
    torch = context.torch
    argv = [
        context.machine.python_for(torch),
        "-B",
        "-c",
        _LOAD,
        torch.site_packages if torch else "",
    ]
    return started(argv, context.directory, os.environ)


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
    if libraries:
        with contextlib.nullcontext(ready) if ready else loader(context) as load:
            answer = load(b"\0".join(map(os.fsencode, libraries)), LOAD_TIMEOUT)
        _check_loading(context, answer, must_load, result)
    return result


def _check_targets(context: BuildContext, paths: Sequence[Path], result: Verification) -> None:
    read = list(filter(None, map(read_binary, paths)))
    binaries, amd = [b for b in read if b.fatbins], [b.amd_targets for b in read if b.amd_targets]
    if amd:
        _check_amd_targets(context.policy.amd_gpus, amd, result)
    if not binaries:
        if context.nvcc_calls or (not amd and any(step.call.is_hip for step in context.steps)):
            result.unverified.append("GPU code (no kernels can be read from the binary)")
        return
    targets = format_targets(
        sorted_targets(target for binary in binaries for target in binary.targets)
    )
    if not context.gpus:
        result.verified.append(f"contains {targets}")
        result.unverified.append("that your GPU runs it (none is visible; name one with --gpu)")
        return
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
    if too_old and not context.requested.gpus:
        result.unverified.append(f"that it starts here ({too_old})")
    if not result.findings:
        result.verified.append(f"contains {targets}, for {', '.join(map(str, context.gpus))}")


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
    if not result.findings:
        result.verified.append(f"contains {targets}" + f", for {', '.join(gpus)}" * bool(gpus))


def _check_loading(
    context: BuildContext, answer: Output, must_load: bool, result: Verification
) -> None:
    torch, (status, text) = context.torch, answer
    last_line = text.strip().rpartition("\n")[2]
    if status == 0:
        result.verified.append(f"finds its libraries and loads{f' after {torch}' if torch else ''}")
    elif status == _TORCH_FAILED:
        result.unverified.append(f"loading (torch does not import: {last_line})")
    elif _NO_DRIVER.search(last_line) and not context.machine.driver.gpus:
        result.unverified.append("loading (it needs the GPU driver, which is not here)")
    elif not must_load:
        result.unverified.append(f"loading (without its package, it gives {last_line})")
    else:
        crash = f"error: loading it ends Python with signal {-status}"
        result.load_error = crash if status < 0 else last_line


def _modules_to_import(context: PackageContext) -> list[str]:
    """Return the package's top-level modules, and its extension modules that should load."""
    package = context.package
    names = [
        name
        for name, base in package.modules.items()
        if canonical_name(name) == canonical_name(package.name)
        or any(base in path.parents for path in context.loadable)
    ]
    for path in context.loadable:
        parts = Path(context.name_of(path).partition(".")[0]).parts
        if (
            parts[0] in package.modules
            and len(context.variants(path)) == 1
            and f"PyInit_{parts[-1]}" in defined_symbols(path)
            and None not in context.libraries(path).values()
        ):
            names.append(".".join(parts))
    return list(dict.fromkeys(names))


def verify_package(
    context: PackageContext, paths: Sequence[str], variables: Mapping[str, str]
) -> Verification:
    """Import a package and its extension modules from `paths`, over the real environment."""
    targets, result = context.targets, Verification()
    argv = [context.machine.python.executable, "-B", "-c", _IMPORT]
    argv.append(json.dumps([paths, _modules_to_import(context)]))
    status, text = run_program(argv, LOAD_TIMEOUT, env={**os.environ, **variables})
    error = text.strip().rpartition("\n")[2]
    gpus = f", for {', '.join(map(str, context.gpus))}" if context.gpus else ""
    result.verified += [f"contains {format_targets(targets)}{gpus}"] if targets else []
    if status == 0:
        result.verified.append(f"imports with {context.torch}")
    elif status == _TORCH_FAILED or (_NO_DRIVER.search(error) and not context.machine.driver.gpus):
        result.unverified.append(f"importing it ({error})")
    else:
        result.load_error = (
            error if status > 0 else f"error: importing it ends with signal {-status}"
        )
    return result
