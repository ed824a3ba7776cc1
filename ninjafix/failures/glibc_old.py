"""A package that was built on a newer Linux than this one."""

from __future__ import annotations

from pathlib import Path

from ninjafix.failures.common import (
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Messages,
    PackageContext,
    Remedy,
    ReplacePackage,
    reinstall,
)
from ninjafix.machine.binaries import symbol_versions
from ninjafix.machine.libraries import glibc_version
from ninjafix.model.versions import format_version, parse_version

CODE = "glibc-old"


FAILURE = Failure(
    CODE,
    rank=380,
    summary="The binary was built on a newer Linux, and needs a newer glibc than this one.",
    cure=ReplacePackage("Build the package from source on this machine.", "PACKAGE"),
    wrong="Do not replace the system's glibc: every other program depends on it.",
    examples=("ImportError: /lib64/libc.so.6: version `GLIBC_2.32' not found",),
    details=["It needs {wanted}."],
    messages=[Messages("version '<wanted=GLIBC_[\\d.]{3,7}>' not found")],
    of_package=True,
    of_machine=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    if facts["owner"] == "torch":
        text = "This torch is too new for this Linux. Use an older torch, or a container."
        return FAILURE.with_warning(Manual(text, ("ldd", "--version")))
    return reinstall.for_logged(host, facts, FAILURE.usual_remedy.description)


def in_package(context: PackageContext) -> Findings:
    def newer(path: Path) -> list[tuple[int, ...]]:
        needed = (parse_version(name[6:]) for name in symbol_versions(path, "GLIBC"))
        return [version for version in needed if version > here]

    here = glibc_version()
    if not here:
        return
    for path, versions in context.affected(newer).items():
        needed = f"GLIBC_{format_version(max(versions))}"
        message = (
            f"{context.name_of(path)} needs {needed}, and this system has {format_version(here)}."
        )
        yield Finding(CODE, message, context.remedy())
        return
