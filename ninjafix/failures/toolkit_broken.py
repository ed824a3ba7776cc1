"""An nvcc that exists but cannot compile anything."""

from __future__ import annotations

import os

from ninjafix.failures.common import (
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Messages,
    Remedy,
    Retry,
    RunAgain,
    Stage,
    edit,
)
from ninjafix.failures.common.switch_toolkit import switch_toolkit, use_toolkit
from ninjafix.machine.toolkits import Toolkit

CODE = "toolkit-broken"


FAILURE = Failure(
    CODE,
    rank=140,
    summary="Parts of the CUDA toolkit are missing or have different versions.",
    cure=Retry(
        "Install all the parts at one version (with pip, pin the nvidia-* wheels together). "
        "If nvcc is a symlink to the file, use the real toolkit's root.",
        download=True,
    ),
    examples=(
        "ptxas k.ptx, line 9; fatal : Unsupported .version 9.3; current version is '9.0'",
        "sh: 1: cicc: not found",
    ),
    details=["ptxas reads PTX {version} and was given {wanted}.", "{program} is absent."],
    messages=[
        Messages(
            "Unsupported .version <wanted>; current version is '<version>'",
            "Unsupported .version",
            "<program=cicc|ptxas|cudafe\\+\\+|fatbinary|nvlink>: <=(?:command)?> not found",
            "<program=cicc|ptxas|cudafe\\+\\+|fatbinary|nvlink>: No such file or directory",
            "CUDA compiler and CUDA toolkit headers are incompatible",
            "Could not open input file <=[^']{0,200}?>libdevice",
            "cannot find ROCm device library",
            "macro '__cudaLaunch' <=(?:passed|requires)>",
        )
    ],
    stage=Stage.TOOLKIT,
    of_machine=True,
)


def remedy(host: Host, facts: Facts) -> Remedy | None:
    text = "Install all of ROCm's development packages, at one version."
    return RunAgain(text) if host.has_amd_gpu or "ROCm" in facts["error"] else None


def in_build(context: BuildContext) -> Findings:
    toolkit = context.toolkit
    evidence = context.evidence(CODE)
    if toolkit and toolkit.wrong_ptxas and not context.policy.nvcc_tool_dir:
        message = f"{toolkit} would run {toolkit.wrong_ptxas}, which belongs to another toolkit."
        tools = f"{toolkit.root}/bin"
        yield Finding(
            CODE, message, edit(f"Put {tools} first on nvcc's PATH.", nvcc_tool_dir=tools)
        )
    elif toolkit and evidence and not context.policy.nvcc and _foreign_headers(context, toolkit):
        message = f"{toolkit} is given another's headers, in {_foreign_headers(context, toolkit)}."
        yield Finding(CODE, message, edit("Use its own.", nvcc=toolkit.nvcc), evidence)
    elif toolkit and (toolkit.defect or evidence):
        cause = toolkit.defect or f"The parts of {toolkit} in {toolkit.root} do not work together"
        real = context.machine.toolkit(toolkit.real_nvcc)
        if os.path.islink(toolkit.nvcc) and real and not real.defect:
            cure = use_toolkit(real)
        else:
            cure = switch_toolkit(context, lambda other: other.root != toolkit.root)
        yield Finding(CODE, f"{cause}.", cure, evidence)


def _foreign_headers(context: BuildContext, toolkit: Toolkit) -> str:
    """A setup.py may name /usr/local/cuda/include, whatever CUDA_HOME is."""
    named = (each for step in context.compile_steps for each in step.call.values("include_dir"))
    toolkits = (each for each in named if os.path.isfile(f"{each}/crt/host_runtime.h"))
    own = set(map(os.path.realpath, toolkit.include_dirs))
    return next((each for each in toolkits if os.path.realpath(each) not in own), "")
