"""Finds a package that was built for the CPU only, although it has CUDA sources."""

from __future__ import annotations

import re
from pathlib import Path

from ninjafix.model.findings import Finding
from ninjafix.packages.build_record import record_of
from ninjafix.packages.project import Project, turns_cuda_off
from ninjafix.packages.source_tree import files_in
from ninjafix.rules.package_context import PackageContext
from ninjafix.rules.rule import Findings
from ninjafix.system.files import read_text

_LOADS = re.compile(r"\b(load|load_inline|_jit_compile)\(")


def check(context: PackageContext) -> Findings:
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
        yield Finding("built-without-cuda", message, context.remedy())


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
