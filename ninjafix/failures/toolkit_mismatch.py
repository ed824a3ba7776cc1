"""A toolkit whose CUDA major version differs from torch's."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

from ninjafix.failures.common import (
    NEAR,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    MachineContext,
    Messages,
    Remedy,
    Retry,
    Stage,
)
from ninjafix.failures.common.switch_toolkit import set_cuda_home, switch_toolkit
from ninjafix.machine.binaries import read_binary
from ninjafix.machine.toolkits import torch_cuda_home
from ninjafix.toolchain import remedies

CODE = "toolkit-mismatch"


FAILURE = Failure(
    CODE,
    rank=130,
    summary="The CUDA toolkit is not the version that torch was built with.",
    cure=Retry(
        "Use a toolkit of torch's CUDA major.",
        download=True,
        from_start=True,
    ),
    wrong="Do not delete torch's version check: the extension would mix two CUDA runtimes.",
    examples=("The detected CUDA version (12.2) mismatches the version that was used to compile",),
    details=[
        "The toolkit is {version}; torch was built with {wanted}.",
        "This project wants torch's very version, {exact}.",
    ],
    messages=[
        Messages(
            "<=Error:[\\w-]{1,40}> is only supported on CUDA <least=\\d\\d(?:\\.\\d)?>",
            "Error: CUDA <least=\\d\\d\\.\\d> or higher is required",
            summary="The project needs CUDA {least} or newer, and found an older toolkit.",
            cure=Retry(
                "Set CUDA_HOME to a newer one, of torch's CUDA major. It "
                "need not be the one on PATH.",
                download=True,
                from_start=True,
            ),
        ),
        Messages(
            "<=Error:>Cuda extensions are being compiled with a version of Cuda that does not match <=.{0,120}?compiledwithCuda><exact=\\d\\d?\\.\\d>",
            f"The detected CUDA version (<version>) mismatches the version that was used to compile {NEAR}PyTorch (<wanted>)",
            "mismatches the version that was used to compile <=.{0,140}?>', '<version>', '<wanted>')",
            "mismatches the version that was used to compile",
            "Installed CUDA version <version> does not match the version torch was compiled with <wanted><=,>",
            "<=Error:>Cuda extensions are being compiled with a version of Cuda that does not match",
        ),
    ],
    is_wrong_result=True,
    stage=Stage.TOOLKIT,
    when_built=True,
    of_machine=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    if host.windows:
        return remedies.windows_toolkit(facts["exact"] or facts["wanted"])
    # `run` changes CUDA_HOME only for installs, and DeepSpeed checks it before any build starts.
    text = facts.fill("Use the CUDA {exact} toolkit.") or FAILURE.cure.description
    retry = Retry(text, download=True, install=True, from_start=True)
    return FAILURE.with_warning(retry)


def in_build(context: BuildContext) -> Findings:
    """The two disagree on structs such as cudaDeviceProp, so no option allows it."""
    toolkit = context.toolkit
    torch = context.torch
    if toolkit and torch and context.requirements.mismatches(toolkit) and not _was_right(context):
        message = (
            f"{toolkit.nvcc} is {toolkit}, a different CUDA major version than {torch.description}."
        )
        yield Finding(CODE, message, switch_toolkit(context))


def _was_right(context: BuildContext) -> bool:
    """Whether the build is finished, and dates from when that path led to a toolkit that fits."""
    cuda = context.torch and context.torch.cuda
    if not (cuda and context.state.is_built):
        return False
    binaries = (read_binary(path, gpu_code=False) for path in context.state.binaries)
    return any(binary and f"libcudart.so.{cuda[0]}" in binary.needed for binary in binaries)


def in_machine(context: MachineContext) -> Findings:
    needs, toolkit, _, default = context.chosen
    if not context.builds_cuda:
        return
    if not toolkit and needs.machine.toolkits():
        message = f"Building CUDA code for {context.torch.description} needs a matching toolkit."
        yield Finding(CODE, message, remedies.toolkit(needs))
    elif toolkit and default and needs.why_unfit(default):
        message = f"torch uses {default} in {torch_cuda_home()}, but {needs.why_unfit(default)}."
        yield Finding(CODE, message, set_cuda_home(toolkit), advisory=True)
