"""A header of CUDA, or of a common library, that is not on the include path."""

from __future__ import annotations

import os
import re

from ninjafix.failures.common import (
    HEADER,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Missing,
    Remedy,
    Retry,
    RunAgain,
    Stage,
    Step,
    edit,
)
from ninjafix.failures.common.cuda_dirs import (
    common_library_roots,
    include_dirs,
    toolkit_include_dirs,
)
from ninjafix.machine.toolkits import cuda_version_in
from ninjafix.model.remedies import Automatic
from ninjafix.sources.compat.catalogue import CUDA_HEADERS
from ninjafix.sources.compat.cuda_headers import has_removed
from ninjafix.toolchain import remedies
from ninjafix.toolchain.libraries import library_with_header

CODE = "header-missing"


_CUDA_HEADER = re.compile(
    r"(cuda(_runtime\w*|_fp\d+|_bf16)?|cu(blas|sparse|solver|rand|fft|dnn)\w*|nvrtc|nccl|cuda_profiler_api)\.h"
    r"|(thrust|cub|cuda/std|nv|crt|nvtx3)/.+|cuda/(atomic|barrier|pipeline|functional)"
)


_OF_TOOLKITS = (
    r"(?:cuda|cub|thrust|crt|nv|nvtx3|cooperative_groups|hip|hip[a-z]+|roc[a-z]+|miopen|rccl)/.*"
    r"|(?:cuda(?:|_runtime\w*|_fp\d+|_bf16|_profiler_api|_pipeline|_gl_interop|Typedefs|GL)"
    r"|cu(?:blas|sparse|solver|rand|fft|dnn|file|pti|tensor|Complex)\w*|nv(?:rtc|ml|jpeg|ToolsExt)"
    r"|nccl|mma|cooperative_groups|device_launch_parameters|(?:driver|vector|library)_types"
    r"|math_constants|fatbinary_section|hip(?:blas|sparse|rand)\w*|roc(?:blas|sparse|rand))\.h"
)
_OF_SYSTEM = (
    r"(?:GL|EGL|KHR|X11|numpy|boost|google|sparsehash|opencv2)/.*"
    r"|(?:libaio|mpi|omp|crypt|zlib|cblas|lapacke)\.h"
)

FAILURE = Failure(
    CODE,
    rank=280,
    summary="A header of the toolkit or of a system library is not on the include path.",
    cure=Retry(
        "Add the directory that has it, of the same CUDA major: conda's targets/*/include, "
        "pip's nvidia/*/include or the toolkit's include/cccl. On ROCm, install its development "
        "packages.",
        download=True,
    ),
    wrong="Do not copy headers by hand: the copies go out of date and mix versions.",
    examples=("fatal error: cusparse.h: No such file or directory",),
    details=["Not found: {header}."],
    missing=[
        Missing(HEADER, _OF_TOOLKITS, general=True),
        Missing(HEADER, _OF_SYSTEM),
    ],
    stage=Stage.SEARCH_PATHS,
    of_machine=True,
)


def describe(host: Host, facts: Facts) -> str:
    library = library_with_header(facts["header"])
    return f"The build needs the library {library.name}, and does not find it." if library else ""


def remedy(host: Host, facts: Facts) -> Remedy | None:
    header = facts["header"]
    library = library_with_header(header)
    if library:
        return remedies.library_anywhere(library)
    if re.fullmatch(_OF_SYSTEM, header):
        text = "Install the development package that has it; CUDA does not."
        return RunAgain(text) if host.windows else Manual(text, ("apt-file", "search", header))
    if host.has_amd_gpu and header.startswith("cu"):
        return RunAgain("This is a ROCm build, and this source was not translated to HIP.")
    if host.has_amd_gpu or header.startswith(("hip", "roc", "miopen", "rccl")):
        return RunAgain("Install the ROCm development package that has it; check ROCM_HOME.")
    return None


def in_build(context: BuildContext) -> Findings:
    missing: dict[str, str] = {}
    for step in context.compile_steps:
        for include in context.includes(step.call):
            is_known = _CUDA_HEADER.fullmatch(include.header) or library_with_header(include.header)
            if is_known and not include.found and not _was_removed(context, step, include.header):
                missing.setdefault(include.header, f"{include.file}:{include.line}")
    for symptom in context.symptoms(CODE, "source-missing"):
        header = symptom.facts.get("header", "")
        if header and (
            symptom.code == CODE or library_with_header(header) or _directory_with(context, header)
        ):
            missing.setdefault(header, symptom.line)

    for header in filter(library_with_header, list(missing)):
        yield _common_library(context, header, missing.pop(header))

    by_dir: dict[str | None, list[str]] = {}
    for header in missing:
        by_dir.setdefault(_directory_with(context, header), []).append(header)
    for directory, headers in by_dir.items():
        message = f"The compiler cannot find {', '.join(headers[:3])}."
        evidence = missing[headers[0]]
        if directory:
            # The toolkit's own come first: a wheel's copy of cuda_runtime.h may be another version.
            dirs = tuple(dict.fromkeys([*_missing_toolkit_includes(context), directory]))
            cure = edit(f"Also search {directory}.", header_dirs=dirs)
            yield Finding(CODE, message, cure, evidence)
        elif context.toolkit or not context.nvcc_calls:
            part = remedies.cuda_part(context.machine, headers[0], context.cuda_version)
            yield Finding(CODE, message, part, evidence)


def _was_removed(context: BuildContext, step: Step, header: str) -> bool:
    """Whether this CUDA no longer has a header. Then it gets a replacement: see removed_api.py."""
    if header not in CUDA_HEADERS:
        return False
    return any(has_removed(CUDA_HEADERS[header][0], unit) for unit in context.units(step.call))


def _common_library(context: BuildContext, header: str, evidence: str) -> Finding:
    library = library_with_header(header)
    roots = common_library_roots(context)
    assert library
    message = f"The compiler cannot find {header}, which is part of {library.name}."
    folders = (f"{root}/include{sub}" for root in roots for sub in ("", "/eigen3", "/openblas"))
    found = next(
        (d for d in folders if d != "/usr/include" and os.path.isfile(f"{d}/{header}")), None
    )
    if found:
        return Finding(CODE, message, edit(f"Also search {found}.", header_dirs=(found,)), evidence)
    # Before a real error it is only a warning: the compiler may search where we cannot see.
    is_guess = not any(
        s.facts.get("header") == header for s in context.symptoms(CODE, "source-missing")
    )
    cure = remedies.library(context.machine, library)
    return Finding(
        CODE, message, cure, evidence, advisory=is_guess and not isinstance(cure, Automatic)
    )


def _directory_with(context: BuildContext, header: str) -> str | None:
    return next((d for d in include_dirs(context) if os.path.isfile(f"{d}/{header}")), None)


def _missing_toolkit_includes(context: BuildContext) -> list[str]:
    """Return the toolkit's include directory, if some compile command does not have it."""
    for step in context.compile_steps:
        units = context.units(step.call)
        if units and not any(map(cuda_version_in, units[0].include_dirs)):
            return toolkit_include_dirs(context)[:1]
    return []
