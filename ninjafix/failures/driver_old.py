"""An NVIDIA driver that is older than torch's CUDA."""

from __future__ import annotations

from ninjafix.failures.common import (
    DOCTOR,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    MachineContext,
    Manual,
    Messages,
    Remedy,
)
from ninjafix.model.versions import format_version
from ninjafix.toolchain.torch_builds import install_torch

CODE = "driver-old"

FAILURE = Failure(
    CODE,
    rank=30,
    summary="The NVIDIA driver is too old for the CUDA version of this torch.",
    cure=Manual("Install a torch built for an older CUDA, or update the driver.", DOCTOR),
    examples=("RuntimeError: The NVIDIA driver on your system is too old (found version 11040).",),
    messages=[
        Messages(
            "CUDA initialization: The NVIDIA driver on your system is too old",
            unless=("success",),
            weak=True,
        ),
        Messages(
            "NVIDIA driver on your system is too old",
            "CUDA driver version is insufficient for CUDA runtime version",
            "cudaErrorInsufficientDriver",
        ),
    ],
)


def describe(host: Host, facts: Facts) -> str:
    newest = format_version(host.driver)
    return f"{FAILURE.summary} The driver supports CUDA {newest}." if newest else ""


def remedy(host: Host, facts: Facts) -> Remedy:
    if host.driver:
        return install_torch(host, "Update the driver, or else:")
    text = "Update the driver, or use a torch and a toolkit of the CUDA version shown by:"
    return Manual(text, ("nvidia-smi",))


def in_machine(context: MachineContext) -> Findings:
    torch = context.torch
    driver = context.chosen.requirements.machine.driver
    too_old = driver.why_too_old(torch.cuda[0] if torch.cuda else None)
    if too_old:
        message = f"{torch} cannot use the GPU: {too_old}."
        yield Finding(CODE, message, remedy(context.host, Facts()))
