"""A torch that does not know which GPUs to compile for."""

from __future__ import annotations

import os

from ninjafix.failures.common import (
    GAP,
    Failure,
    Finding,
    Findings,
    MachineContext,
    Messages,
    Retry,
)

CODE = "arch-list"

FAILURE = Failure(
    CODE,
    rank=150,
    summary="torch does not know which GPUs to compile for: it sees none, or rejects the list.",
    cure=Retry(
        "Name the GPU that the result must run on, such as 8.6, A100 or 'RTX 3090'. ninjafix then "
        "sets a TORCH_CUDA_ARCH_LIST that both torch and nvcc accept.",
        gpu=True,
        from_start=True,
    ),
    examples=(
        "arch_list[-1] += '+PTX'\nIndexError: list index out of range",
        "ValueError: Unknown CUDA arch (8.9) or GPU not supported",
    ),
    details=["This torch does not accept {value}."],
    messages=[
        Messages(
            f"arch_list[-1] += '+PTX' {GAP}IndexError",
            "_get_cuda_arch_flags <=.{0,900}?>IndexError: list index out of range",
            "Unknown CUDA arch (<value=[^(){}]{0,60}>) or GPU not supported",
            "ValueError: Unknown CUDA arch",
            "Error: Unknown compute capability. Specify the target",
        ),
        Messages("IndexError: list index out of range", needs="no-gpu", unless=("arch-list",)),
        Messages("Found no NVIDIA driver", needs="arch-flags"),
    ],
)


def in_machine(context: MachineContext) -> Findings:
    needs, toolkit, _, _ = context.chosen
    is_known = needs.machine.driver.gpus or os.environ.get("TORCH_CUDA_ARCH_LIST")
    if context.builds_cuda and toolkit and not is_known:
        message = "No GPU is visible and TORCH_CUDA_ARCH_LIST is unset, so most CUDA builds fail."
        yield Finding(CODE, message, FAILURE.cure, advisory=True)
