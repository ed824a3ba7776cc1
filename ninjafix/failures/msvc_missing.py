"""A Windows build that does not find MSVC, or Python's import library."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import re
from pathlib import Path

from ninjafix.command.flags import program_name
from ninjafix.failures.common import (
    GAP,
    HEADER,
    MASK,
    NEAR,
    BuildContext,
    Failure,
    Finding,
    Findings,
    MachineContext,
    Manual,
    Messages,
    Missing,
    Retry,
    Stage,
    absent_in_windows,
    edit,
)
from ninjafix.machine.msvc import Msvc
from ninjafix.machine.private import private_prefixes
from ninjafix.system.files import read_text
from ninjafix.system.platform import CMD, WINDOWS
from ninjafix.toolchain import remedies

CODE = "msvc-missing"


FAILURE = Failure(
    CODE,
    rank=110,
    summary="Microsoft's C++ tools, or the libraries that they link with, were not found.",
    cure=Retry(
        'Install Visual Studio Build Tools with "Desktop development with C++", if you have not. '
        "Then build from its x64 Native Tools Command Prompt, or let ninjafix set it up.",
        from_start=True,
    ),
    examples=(
        "Command '['where', 'cl']' returned non-zero exit status 1.",
        "LINK : fatal error LNK1104: cannot open file 'python310.lib'",
        "error: Microsoft Visual C++ 14.0 or greater is required.",
    ),
    details=["The linker needs {library}."],
    messages=[
        Messages("Warning: Command '['where', 'cl']' returned non-zero", needs=MASK, weak=True),
        Messages(
            "Command '['where', 'cl']' returned non-zero",
            "['where', 'cl']",
            "Microsoft Visual C++ <wanted> <=(?:orgreater)?> is required",
            "Cannot find compiler 'cl.exe' in PATH",
            "MSVC is required to load C++ extensions",
            "Could not find MSVC/GCC/CLANG installation",
            "Could not locate a supported Microsoft Visual C++ installation",
            "Unable to find vcvarsall.bat",
            "<=/Fo(?:(?!nvcc).){1,700}?>CreateProcess failed",  # only cl takes /Fo
            *absent_in_windows("cl"),
            "command 'cl.exe' failed: <=No>",
            "DISTUTILS_USE_SDK is not set",
            r"LNK1104: <=.{0,60}?><library=(?:python3\d*t?(?:_d)?|kernel32|MSVCRT|msvcprt|LIBCMT|ucrt)\.lib>",
            r"LNK1181: <=.{0,60}?><library=(?:python3\d*t?|kernel32)\.lib>",
            r"lld-link: error: could not open '<library=python3\d*t?\.lib>",
            f"LNK1112: {GAP}x86",
            f"LNK1158: {NEAR}rc.exe",
        ),
        Messages(
            "CreateProcess failed",
            "error: [WinError 2]",
            "Could not find files for the given pattern",  # from `where cl`
            "用提供的模式无法找到文件",
            needs="no-cl",
        ),
    ],
    missing=[
        Missing(HEADER, r"(?:basetsd|corecrt|crtdefs|vcruntime|io|stddef|assert|[wW]indows)\.h")
    ],
    stage=Stage.PLATFORM,
    of_machine=True,
)


def in_build(context: BuildContext) -> Findings:
    programs = {program_name(step.call.program) for step in context.steps}
    if not (context.windows and programs & {"cl", "nvcc"}):
        return
    cl = context.msvc
    needs = context.requirements
    if not (cl and (cl.is_set_up or cl.path == context.policy.msvc)):
        message = "MSVC's cl is not on PATH."
        if cl:
            message = f"This prompt is not set up for {cl}, with x64 as its target."
        # If none fits nvcc, another rule says so.
        best = needs.best_host(context.toolkit) or needs.best_host(None)
        best = cl if cl and needs.host_fits(cl, context.toolkit) else best
        if best and best.kind == "msvc":
            yield Finding(CODE, message, edit(f"Build with {best}, {best.path}.", msvc=best.path))
        else:
            yield Finding(CODE, f"This is a Windows build. {message}", remedies.msvc())
    for symptom in context.symptoms(CODE):
        python = re.fullmatch(r"python3(\d+)t?\.lib", symptom.facts.get("library", ""))
        if python:
            yield _import_library(context, python[0], f"3.{python[1]}", symptom.line)


def _import_library(context: BuildContext, name: str, version: str, evidence: str) -> Finding:
    """A virtual environment has no `libs` of its own, and an embedded Python has none at all."""
    prefix = Path(context.prefix)
    base = re.findall(r"(?m)^home *= *(.*\S)", read_text(prefix / "pyvenv.cfg"))
    roots = (prefix, *base, *private_prefixes(f"python-{version}"))
    found = [str(Path(root, "libs")) for root in roots if Path(root, "libs", name).is_file()]
    search = found and edit(f"Also search {found[0]}.", fallback_lib_dirs=(found[0],))
    remedy = search or remedies.python_headers(context.machine, version)
    return Finding(CODE, f"The linker cannot find {name}.", remedy, evidence)


def in_machine(context: MachineContext) -> Findings:
    needs, _, cl, _ = context.chosen
    if WINDOWS and not needs.machine.compilers:
        yield Finding(CODE, "No C++ compiler fits.", remedies.msvc())
    elif isinstance(cl, Msvc) and not cl.is_set_up:
        cure = Manual("`ninjafix run` handles this, or in cmd you can run:", cl.set_up_command, CMD)
        yield Finding(CODE, f"This prompt is not set up for {cl}.", cure, advisory=True)
