"""A torch that was built without support for the GPU."""

from __future__ import annotations

from ninjafix.failures.common import (
    DOCTOR,
    HEADER,
    LIBRARY,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    MachineContext,
    Manual,
    Messages,
    Missing,
    Remedy,
)
from ninjafix.model.versions import parse_version
from ninjafix.toolchain.torch_builds import install_torch

CODE = "torch-cpu-only"

FAILURE = Failure(
    CODE,
    rank=20,
    summary="This torch was built without CUDA.",
    cure=Manual("Install a CUDA build of torch that your driver supports.", DOCTOR),
    wrong="Do not install a toolkit or set CUDA_HOME: a CPU build of torch ignores them.",
    examples=("AssertionError: Torch not compiled with CUDA enabled",),
    details=["It is {torch}."],
    messages=[
        Messages("Found no NVIDIA driver", needs="rocm", summary="This torch was built for CUDA."),
        Messages(
            "Torch not compiled with CUDA enabled",
            "PyTorch is not linked with support for cuda devices",
            "module 'torch._C' has no attribute '_cuda_<=setDevice|getDevice>",
            "Cannot initialize CUDA without ATen_cuda library",
        ),
        # A CPU build of torch ignores CUDA_HOME, and then says that it is not set.
        Messages(
            "<=Error:>CUDA_HOME environment variable is not set",
            "CUDA_HOME does not exist, unable to compile",
            "name 'bare_metal_version' is not defined",
            "cannot find -l<=c10_cuda|torch_cuda>",
            "LNK1181: <=.{0,60}?(?:c10|torch)_cuda>.lib",
            needs="cpu-torch",
        ),
    ],
    missing=[
        Missing(HEADER, r"c10/cuda/impl/cuda_cmake_macros\.h"),
        Missing(LIBRARY, r"lib(?:c10|torch)_cuda\.so"),
    ],
)


def remedy(host: Host, facts: Facts) -> Remedy:
    # With nothing else to go by, a toolkit that is installed shows which CUDA works there.
    if facts["toolkit"] and not (host.gpus or host.driver):
        host = host._replace(driver=max(parse_version(facts["toolkit"]), (11,)))
    return install_torch(host, FAILURE.wrong)


def in_machine(context: MachineContext) -> Findings:
    torch = context.torch
    host = context.host
    if host.has_amd_gpu and not torch.hip:
        yield Finding(CODE, f"{torch} was built without ROCm.", remedy(host, Facts()))
    elif context.wants_gpu and not (torch.cuda or torch.hip):
        yield Finding(CODE, f"{torch} was built without CUDA.", remedy(host, Facts()))
