"""A package that was built for the CPU only, although it has CUDA sources."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import re
from pathlib import Path

from ninjafix.failures.common import (
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Messages,
    PackageContext,
    Remedy,
    Retry,
    reinstall,
)
from ninjafix.packages.build_record import record_of
from ninjafix.packages.project import Project, turns_cuda_off
from ninjafix.packages.source_tree import files_in
from ninjafix.system.files import read_text

CODE = "built-without-cuda"

_LOADS = re.compile(r"\b(load|load_inline|_jit_compile)\(")


FAILURE = Failure(
    CODE,
    rank=420,
    summary="The package was built without its CUDA kernels: its "
    "setup.py saw no GPU or no CUDA_HOME.",
    cure=Retry(
        "Build it again with a CUDA toolkit. Where no GPU is visible, name one with --gpu.",
        download=True,
        from_start=True,
    ),
    examples=("RuntimeError: Not compiled with GPU support",),
    messages=[
        Messages(
            "not compiled with <=GPU|CUDA|gpu|cuda> support",
            "<=Error:[^']{0,80}?>not <=built|build|compiled> with <=CUDA|GPU>",
            "<=Error:[^']{0,80}?(?:built|compiled)> without <=CUDA|GPU>",
            "lib<owner=bitsandbytes>_cpu.so: undefined symbol",
            "implementation for device cuda<=(?::\\d)?> not found",
            "Could not run '<owner=(?!aten:|quantized:|prims:|c10d:)\\w{1,40}>::<=\\w{1,80}>' with arguments from the 'CUDA' backend",
            "<owner=xFormers> wasn't build with CUDA support",
            "<=Error:.{0,200}?>not implemented for CPU ONLY build",
            "<=Error:[^']{0,80}?>compiled with CPU_ONLY flag",
            "CUDA Setup failed despite GPU being available<=.{0,200}?><owner=bitsandbytes>",
        ),
        # Warnings of a package that goes on without its kernels.
        Messages(
            "installed version of <owner=bitsandbytes> was compiled without GPU support",
            unless=("success",),
            weak=True,
        ),
    ],
    of_package=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    # `fix` sees this only where the package's sources are still on the machine.
    return reinstall.for_logged(host, facts, FAILURE.cure.description, fix_sees_it=False)


def in_package(context: PackageContext) -> Findings:
    folder = context.package.project
    if not (context.gpus and context.loadable and folder and Project(folder).builds_cuda):
        return
    if not turns_cuda_off(record_of(context.package).variables):
        yield from check_gpu_code(context)


def check_gpu_code(context: PackageContext) -> Findings:
    """For a package that is known to have CUDA sources."""
    needs_no_kernel = context.has_gpu_code and not _has_kernel_sources(context)
    if not (context.targets or needs_no_kernel or _builds_at_import(context)):
        message = f"{context.package} has .cu sources, but it was built without GPU code."
        yield Finding(CODE, message, context.remedy())


def _has_kernel_sources(context: PackageContext) -> bool:
    """CUDA sources may also only call libraries such as cuBLAS."""
    folder = context.package.project
    files = files_in(folder) if folder else map(Path, context.package.files)
    return any("__global__" in read_text(file) for file in files if file.suffix == ".cu")


def _builds_at_import(context: PackageContext) -> bool:
    files = context.package.files
    texts = (read_text(file) for file in files if file.endswith(".py"))
    has_sources = any(file.endswith(".cu") for file in files)
    return has_sources and any("cpp_extension" in text and _LOADS.search(text) for text in texts)
