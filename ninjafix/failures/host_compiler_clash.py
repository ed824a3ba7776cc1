"""A host compiler that is too new for nvcc."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

from ninjafix.failures.common import (
    GAP,
    NEAR,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Messages,
    Remedy,
    Retry,
    RunAgain,
    Stage,
    edit,
)
from ninjafix.failures.common.switch_toolkit import other_toolkit, use_toolkit
from ninjafix.toolchain import remedies
from ninjafix.toolchain.choose import too_new

CODE = "host-compiler-clash"


FAILURE = Failure(
    CODE,
    rank=240,
    summary="nvcc and the host compiler are versions that do not work together.",
    cure=Retry(
        "Give nvcc an older host compiler with -ccbin, or use a newer toolkit.", download=True
    ),
    wrong="Do not pass -allow-unsupported-compiler: it only leads to less clear errors.",
    examples=(
        "#error -- unsupported GNU version! gcc versions later than 12 are not supported!",
        "std_function.h:435:145: error: parameter packs not expanded with '...'",
        "error STL1002: Unexpected compiler version, expected CUDA 12.4 or newer.",
    ),
    details=["This nvcc takes gcc up to {wanted}.", "The compiler is {version}."],
    messages=[
        Messages(
            "unsupported GNU version! gcc versions later than <wanted> are not supported",
            "unsupported GNU version",
            "unsupported clang version",
            "unsupported Microsoft Visual Studio version",
            "(<version>) is greater than the maximum required version by CUDA <toolkit=\\d+\\.\\d>",
            "is greater than the maximum required version by CUDA",
            f"std_function.h:{NEAR}parameter packs not expanded",
            "error: parameter packs not expanded with '...'",
            r"<=c\+\+/6[.\d]{0,6}/tuple:\d{1,4}:\d{1,4}>: error: mismatched argument pack lengths",
            "STL1002: Unexpected compiler version, expected CUDA <toolkit=\\d+\\.\\d> or newer",
            "STL1002",
            "too few arguments for template template parameter 'Tuple'",
            "Host compiler targets unsupported OS",
            "identifier '<=(?:_Float(?:32|64|128)x?|__builtin_(?:ia32_\\w+|dynamic_object_size)"
            "|__is_(?:array|pointer|function|same|nothrow_\\w+)|__type_pack_element)>' is undefined",
            "type_traits(<=\\d+>): error: type name is not allowed",
            f"pybind11/<=(?:detail/\\.\\./)?>cast.h:{GAP}expected template-name before",
        ),
        Messages(
            "_Rep::_M_set_sharable() <=.{0,300}?>without object",
            summary="The first release of CUDA 10.1 has a bug that breaks libstdc++'s std::string.",
            cure=RunAgain(
                "Install CUDA 10.1 update 2 (10.1.243) or 10.2, set "
                "CUDA_HOME to it, and build again."
            ),
        ),
    ],
    cascades=True,
    stage=Stage.COMPILER,
    of_machine=True,
)


def remedy(host: Host, facts: Facts) -> Remedy | None:
    text = (
        "Use a newer toolkit, or an older MSVC toolset, such as 14.29 from the Visual Studio "
        "Installer. ninjafix chooses among those that are installed."
    )
    return FAILURE.with_warning(Retry(text, download=True)) if host.windows else None


def in_build(context: BuildContext) -> Findings:
    toolkit = context.toolkit
    evidence = context.evidence(CODE)
    requirements = context.requirements
    host = requirements.host
    if not (toolkit and host and host.version):
        return
    newest = toolkit.newest_host(host.kind)
    # With nvcc's version check turned off, the pair may work, so wait for a real error.
    unchecked = any(
        w.endswith("-allow-unsupported-compiler") for w in context.nvcc_calls[0].arguments
    )
    is_too_new = too_new(host, toolkit) and (evidence or not unchecked)
    if is_too_new and host.kind == "msvc":
        message = f"{host} ({host.path}) is too new for {toolkit}."
    elif is_too_new:
        message = f"{toolkit} works with {host.kind} up to {newest}, and {host.path} is {host}."
    elif evidence:
        message = f"{toolkit} cannot read the standard library of {host} ({host.path})."
        newest = host.version[0] - 1
    else:
        return
    older = requirements.best_host(
        toolkit, lambda h: h.kind != host.kind or h.version < host.version[:1]
    )
    newer = other_toolkit(context, lambda t: t.version > toolkit.version and not too_new(host, t))
    if newer and (context.requested.ccbin or not older):
        cure = use_toolkit(newer)
    elif older and older.kind == "msvc":
        cure = edit(f"Build with {older}, {older.path}.", msvc=older.path)
    elif older:
        cure = edit(f"Give nvcc {older.path} ({older}) as its host compiler.", ccbin=older.path)
    else:
        cure = remedies.compiler(requirements, newest)
    yield Finding(CODE, message, cure, evidence)
