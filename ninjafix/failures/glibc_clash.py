"""A glibc, 2.41 or later, whose math functions an older toolkit declares differently."""

from __future__ import annotations

import glob
import os
import re
import shlex

from ninjafix.command.call import Call
from ninjafix.failures.common import (
    BuildContext,
    Failure,
    Finding,
    Findings,
    Messages,
    Remedy,
    Retry,
    Stage,
    edit,
)
from ninjafix.failures.common.switch_toolkit import other_toolkit, use_toolkit
from ninjafix.machine.compilers import Compiler
from ninjafix.machine.toolkits import Toolkit
from ninjafix.system.cache import memoize
from ninjafix.system.files import read_text
from ninjafix.toolchain import remedies

CODE = "glibc-clash"


_SYSTEM = ("-isystem", "--system-include")


FAILURE = Failure(
    CODE,
    rank=230,
    summary="The C library declares math functions that this CUDA toolkit declares differently.",
    cure=Retry(
        "Use a newer toolkit, or build against an older glibc (conda's sysroot, a container).",
        download=True,
    ),
    wrong="Do not try another gcc: the conflict is with glibc's headers.",
    examples=(
        'error: exception specification is incompatible with that of previous function "cospi"',
    ),
    details=["They differ on {name}."],
    messages=[
        Messages(
            "exception specification is incompatible with that of previous function "
            "'<name=(?:cospi|sinpi|tanpi|rsqrt)f?>'",
            "mathcalls.h(<=\\d+>): error: exception specification is incompatible",
            "math-vector.h(<=\\d+>): error: identifier '<name>' is undefined",
        )
    ],
    stage=Stage.COMPILER,
    of_machine=True,
)


def in_build(context: BuildContext) -> Findings:
    toolkit = context.toolkit
    evidence = context.evidence(CODE)
    host = context.host_compiler(context.nvcc_calls[0]) if toolkit else None
    if not (toolkit and host and (evidence or _clashes(toolkit, host))):
        return
    message = f"The math headers of {toolkit} conflict with those of this glibc."
    include = toolkit.include_dir
    if include and not all(_is_system_dir(context, call, include) for call in context.nvcc_calls):
        # The compiler accepts the differing declarations if both are in system headers.
        flag = ("nvcc", shlex.join(["-isystem", include]))
        remedy = edit(f"Give nvcc {include} as system headers.", add_flag=(flag,))
        yield Finding(CODE, message, remedy, evidence)
    elif evidence:
        yield Finding(CODE, message, _other_toolchain(context, toolkit, host), evidence)


def _is_system_dir(context: BuildContext, call: Call, directory: str) -> bool:
    options = (o for o in call.options("include_dir") if call.words(o)[0].startswith(_SYSTEM))
    return os.path.realpath(directory) in {os.path.realpath(context.path(o.value)) for o in options}


def _other_toolchain(context: BuildContext, toolkit: Toolkit, host: Compiler) -> Remedy:
    requirements = context.requirements
    newer = other_toolkit(context, lambda t: t.version > toolkit.version and not _clashes(t, host))
    # conda's compilers come with the headers of an old glibc.
    other = requirements.best_host(toolkit, lambda h: _sysroot(h) not in ("", _sysroot(host)))
    if newer:
        return use_toolkit(newer)
    if other:
        return edit(f"Give nvcc {other.path}, which has its own glibc headers.", ccbin=other.path)
    return remedies.compiler(requirements, toolkit.newest_host("gcc"))


def _sysroot(host: Compiler) -> str:
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(host.path)))
    return next(iter(glob.glob(f"{glob.escape(prefix)}/*/sysroot")), "")


@memoize
def _clashes(toolkit: Toolkit, host: Compiler) -> bool:
    include = f"{glob.escape(_sysroot(host))}/usr/include"
    files = glob.glob(f"{include}/bits/mathcalls.h") + glob.glob(f"{include}/*/bits/mathcalls.h")
    declared = re.findall(r"\((cospi|rsqrt),", "".join(map(read_text, files)))
    theirs = read_text(f"{toolkit.include_dir}/crt/math_functions.h") if declared else ""
    return any(f" {name}(double x);" in theirs for name in declared)
