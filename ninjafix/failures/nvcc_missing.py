"""An nvcc or hipcc that is not where the build looks for it."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import os
import re

from ninjafix.command.flags import HIPCC
from ninjafix.failures.common import (
    PYTHON,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    MachineContext,
    Manual,
    Messages,
    Remedy,
    Retry,
    SetVariable,
    Stage,
    absent_program,
    safe,
)
from ninjafix.failures.common.switch_toolkit import (
    other_toolkit,
    set_cuda_home,
    switch_toolkit,
    use_toolkit,
)
from ninjafix.machine.toolkits import nvcc_in, torch_cuda_home
from ninjafix.toolchain import remedies
from ninjafix.toolchain.torch_builds import install_torch, lacks_cuda

CODE = "nvcc-missing"


FAILURE = Failure(
    CODE,
    rank=120,
    summary="The GPU compiler is not where the build looks for it.",
    cure=Retry(
        "Set CUDA_HOME to the one directory that contains bin/nvcc. torch's own wheels and the "
        "runtime Docker images have no nvcc; install a toolkit of torch's CUDA major. "
        "ninjafix finds one that fits, and with --download fetches one.",
        download=True,
        from_start=True,
    ),
    examples=(
        "/bin/sh: 1: /usr/local/cuda/bin/nvcc: not found",
        "OSError: CUDA_HOME environment variable is not set.",
    ),
    details=["It looked under {root}."],
    messages=[
        Messages(
            "in _check_cuda_version <=.{0,1200}?>Error: [WinError 2]",
            "No such file or directory: <='><root>/bin/nvcc<='>",
            "<=sh:(?:(?:line)?\\d:)?><root=[^',]{0,200}?>/bin/nvcc: <=(?:notfound|Nosuchfile)>",
            "nvcc not found at '<root><=[/\\\\]+>bin<=[/\\\\]+>nvcc",
            *absent_program("nvcc"),
            "nvcc: command not found",
            *absent_program("<program=hipcc>"),
            "command '<root=[^']{0,200}?:/[^']{0,200}?>/bin/nvcc' failed",
            "Permission denied: <='><root><=/?(?:bin/)?>nvcc<='>",
            "<=/bin/nvcc'.{0,200}?>TypeError: unsupported operand type(s) for +: 'NoneType' and 'str'",
            "running build_ext error: [WinError 2]",  # torch starts by asking nvcc its version
            "The nvcc binary could not be located",
            "<variable=(?:ROCM|HIP)>_HOME environment variable is not set",
            "<=Error:>CUDA was not found on the system",
            "<=Error:[\\w-]{1,40}> was requested, but nvcc was not found",  # only as an error
            "No CMAKE_CUDA_COMPILER could be found",
            "Failed to find nvcc",
            "uses CUDA but I cannot find the CUDA libraries",
            "Could not find nvcc",
        ),
        Messages(
            "CUDA_HOME environment variable is not set",
            "CUDA_HOME does not exist, unable to compile",
            "name 'bare_metal_version' is not defined",
            unless=("cpu-torch",),
        ),
        Messages("No CUDA toolkit found", needs=PYTHON, weak=True),
        # A project's own words.
        Messages(
            r"<=(?:Error|Exception):.{0,80}?(?i:(?:not|cannot|unableto|failedto)(?:find|locate|determine|detect)(?:the|an?|your)?)>CUDA<=_HOME|_PATH|(?i:toolkit|install|home|path|root|compiler)>",
            r"<=(?:Error|Exception):.{0,60}?>CUDA<=(?:_HOME|_PATH|(?i:toolkit|installation))(?i:(?:env\w{0,20}?)?(?:is|was)?(?:not(?:set|found|defined)|mustbe|required|needed))>",
            unless=("cpu-torch",),
            weak=True,
            general=True,
        ),
    ],
    stage=Stage.TOOLKIT,
    of_machine=True,
)


def describe(host: Host, facts: Facts) -> str:
    return (
        f"{FAILURE.summary} CUDA_HOME was joined like PATH."
        if re.search(":(/|$)", facts["root"])
        else ""
    )


def remedy(host: Host, facts: Facts) -> Remedy | None:
    if facts["variable"] or "hipcc" in facts["program"]:
        text = "Install ROCm's development packages, and set ROCM_HOME to their root."
        return SetVariable(text, "ROCM_HOME", "/opt/rocm")
    if lacks_cuda(host):
        return install_torch(host)
    if host.windows:
        cuda = re.search(r"\+cu(\d\d)(\d)", host.torch)
        return remedies.windows_toolkit(f"{cuda[1]}.{cuda[2]}" if cuda else "")
    *earlier, last = facts["root"].split(":")
    if earlier and last.startswith("/"):
        text = "Set CUDA_HOME to one directory, with no colon."
        return SetVariable(text, "CUDA_HOME", safe(last, "ROOT", windows=False))
    return None


def in_build(context: BuildContext) -> Findings:
    for program in {step.call.program for step in context.steps if step.call.family == HIPCC}:
        if not context.machine.program(program, context.directory):
            text = "Set ROCM_HOME to a ROCm install, or move the path with --map-path OLD=NEW."
            yield Finding(CODE, f"{program} does not exist.", Manual(text))
    if not context.nvcc_calls or context.toolkit:
        return
    nvcc = context.nvcc_calls[0].program
    message = f"{nvcc} does not exist."
    intended = None
    if os.pathsep in nvcc:
        message += " CUDA_HOME was joined like PATH, but must be one directory."
        parts = [nvcc_in(part) for part in nvcc.split(os.pathsep) if part]
        intended = next(filter(None, map(context.machine.toolkit, reversed(parts))), None)
    toolkit = other_toolkit(context, preferred=intended)
    yield Finding(CODE, message, use_toolkit(toolkit) if toolkit else switch_toolkit(context))


def in_machine(context: MachineContext) -> Findings:
    needs, toolkit, _, default = context.chosen
    if not context.builds_cuda:
        return
    if not (toolkit or needs.machine.toolkits()):
        message = f"Building CUDA code for {context.torch.description} needs a toolkit."
        yield Finding(CODE, message, remedies.toolkit(needs))
    elif toolkit and not default:
        message = f"torch finds no nvcc in {torch_cuda_home() or 'the usual places'}."
        yield Finding(CODE, message, set_cuda_home(toolkit), advisory=True)
