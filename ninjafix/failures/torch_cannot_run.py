"""A torch that has no code for the GPU. No change to an extension can help then."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

from ninjafix.failures.common import (
    DOCTOR,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    MachineContext,
    Manual,
    Messages,
    PackageContext,
    Remedy,
    Stage,
)
from ninjafix.machine.torch import Torch
from ninjafix.model.targets import format_targets
from ninjafix.toolchain.torch_builds import install_torch

CODE = "torch-cannot-run"


FAILURE = Failure(
    CODE,
    rank=440,
    summary="torch itself has no code for this GPU.",
    cure=Manual("Install a torch build that supports the GPU.", DOCTOR),
    wrong="Do not edit the extension: none of its flags can help.",
    examples=(
        "sm_120 is not compatible with the current PyTorch installation.\n"
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
    ),
    messages=[
        Messages(
            "no kernel image is available",
            "Error: <=CUDA|cuDNN> error: <=CUBLAS_STATUS_(?:EXEC|ARCH|INTERNAL)|CUDNN_STATUS_(?:EXEC|MAPPING|ARCH)>",
            needs="torch-lacks-gpu",
        ),
        Messages("nvrtc: error: invalid value for --gpu-architecture"),
        Messages(
            "<=(?:returnF\\.\\w+|torch\\.(?:zeros|ones|randn?|arange|matmul|tensor|_C\\._nn\\.\\w+"
            "|embedding|conv2d|layer_norm|batch_norm))\\(.{0,120}?Error:>"
            "CUDA error: no kernel image is available"
        ),
    ],
    stage=Stage.PLATFORM,
    when_built=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    return install_torch(host, FAILURE.wrong) if host.gpus else FAILURE.usual_remedy


def in_build(context: BuildContext) -> Findings:
    if context.nvcc_calls and context.all_gpus:
        yield from on_gpus(context.torch, context.host, bool(context.requested.gpus))


def in_package(context: PackageContext) -> Findings:
    if context.all_gpus:
        yield from on_gpus(context.torch, context.host, context.gpus_are_named)


def in_machine(context: MachineContext) -> Findings:
    return on_gpus(context.torch, context.host, are_named=False)


def on_gpus(torch: Torch | None, host: Host, are_named: bool) -> Findings:
    unsupported = [str(gpu) for gpu in host.gpus if torch and not torch.runs_on(gpu.capability)]
    if not (torch and unsupported):
        return
    message = f"{torch.description} itself has no code for {', '.join(unsupported)}."
    if torch.targets:
        message += f" It has {format_targets(torch.targets)}."
    # An old display card next to supported GPUs should not stop a repair.
    is_minor = not are_named and len(unsupported) < len(host.gpus)
    yield Finding(CODE, message, remedy(host, Facts()), advisory=is_minor, host=host)
