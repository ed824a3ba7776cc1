"""A C++ compiler that is missing, incomplete or too old."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

from collections import Counter

from ninjafix.command.call import Call
from ninjafix.command.flags import GCC, NVCC
from ninjafix.failures.common import (
    HEADER,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    MachineContext,
    Messages,
    Missing,
    Remedy,
    Retry,
    RunAgain,
    SetVariable,
    Stage,
    Step,
    absent_program,
    edit,
)
from ninjafix.machine.msvc import Msvc
from ninjafix.system.platform import WINDOWS
from ninjafix.toolchain import remedies
from ninjafix.toolchain.choose import ToolchainRequirements

CODE = "host-compiler-unfit"


FAILURE = Failure(
    CODE,
    rank=200,
    summary="The host C++ compiler is missing, incomplete or too old.",
    cure=Retry(
        "Install a gcc and a g++ of the same version, new enough for torch, and point CC and "
        "CXX at them.",
        download=True,
        from_start=True,
    ),
    wrong="Do not raise -std: it cannot make an old compiler newer.",
    examples=(
        '#error "You\'re trying to build PyTorch with a too old version of GCC."',
        "gcc: fatal error: cannot execute 'cc1plus': execvp: No such file or directory",
    ),
    details=["It is version {version}.", "torch needs {wanted} or later.", "Not found: {header}."],
    messages=[
        Messages(
            "too old version of <=(?:GCC|Clang|MSVC)>. We need <=(?:GCC|Clang|MSVC)> <wanted> or later",
            "to build PyTorch with a too old version of",
            "<=(?:execute|exec)>'cc1plus'",
            "cc1plus': execvp",
            "(<version>) is less than the minimum required version by CUDA",
            "is less than the minimum required version by CUDA",
            "Command '['which', '<program=[\\w+.-]{1,50}>']' returned non-zero",
            "Failed to preprocess host compiler properties",
            "No supported gcc/g++ host compiler found",
            "Failed to find C compiler",
            "No CMAKE_CXX_COMPILER could be found",
            *absent_program(r"<program=[gc]\+\+|gcc>"),
        ),
        Messages(
            r"<=torch[/\\]+(?:lib[/\\]+)?include[/\\][^:]{1,160}\):(?:fatal)?>error C<=[23]\d{3}>",
            needs="old-msvc",
        ),
        Messages(
            "Your compiler (<=[^()]{1,80}>) may be ABI-incompatible with PyTorch",
            needs="crashed",
            weak=True,
        ),
    ],
    missing=[
        Missing(
            HEADER,
            r"optional|variant|string_view|filesystem|charconv|span|concepts|version|compare"
            r"|cstdint|cstddef|cstdlib|cmath|iostream|vector|string|type_traits|bits/.*"
            r"|atomic|array|algorithm|memory|mutex|tuple|utility|functional|limits|complex|new"
            r"|cassert|cstdio|cstring|climits|initializer_list|unordered_map"
            r"|(?:stdio|stdlib|math|limits|features|stdatomic|stdalign|stdnoreturn|stdarg|stdint)\.h",
        )
    ],
    cascades=True,
    stage=Stage.COMPILER,
    of_machine=True,
)


def remedy(host: Host, facts: Facts) -> Remedy | None:
    if host.windows:
        return RunAgain(
            "Install the Build Tools of Visual Studio 2019 or 2022, whichever your CUDA supports, "
            "and build from its x64 Native Tools Command Prompt."
        )
    if not facts["header"]:
        return None
    if host.system == "macOS":
        return RunAgain("Install Xcode's command line tools, and use clang++ with -stdlib=libc++.")
    text = (
        "The compiler is too old for this standard header, or lacks its library. Install a newer "
        "gcc and g++; clang and hipcc need the libstdc++ development package of the newest gcc."
    )
    return Retry(text, download=True, from_start=True)


def in_build(context: BuildContext) -> Findings:
    if context.windows:
        return
    for family in (GCC, NVCC):
        steps = [step for step in context.steps if step.call.family == family]
        steps = [step for step in steps if step.call.compiles_cxx or step.call.links]
        std = max((step.call.std or 0 for step in steps), default=0)
        requirements = context.requirements._replace(std=std)
        for step in steps:
            message = _problem(context, step, requirements)
            if message:
                yield Finding(CODE, message, _other_compiler(context, step.call, requirements))
                break


def _other_compiler(
    context: BuildContext, call: Call, requirements: ToolchainRequirements
) -> Remedy:
    toolkit = context.toolkit if call.family == NVCC else None
    unfit = context.host_compiler(call)
    oldest: Counter[str] = Counter()  # by kind, since gcc's and clang's versions do not compare
    if unfit and unfit.version and not unfit.is_incomplete:
        oldest[unfit.kind] = unfit.version[0] + 1
    host = requirements.best_host(toolkit, lambda other: other.version[0] >= oldest[other.kind])
    if host:
        key = "ccbin" if call.family == NVCC else "cxx"
        return edit(f"Use {host.path} ({host}).", **{key: host.path})
    newest = toolkit.newest_host("gcc") if toolkit else None
    return remedies.compiler(requirements, newest, oldest["gcc"])


def _problem(context: BuildContext, step: Step, requirements: ToolchainRequirements) -> str:
    host = context.host_compiler(step.call)
    if host is None:
        return f"The C++ compiler {context.host_program(step.call)} does not exist."
    if host.is_incomplete:
        return f"{host.path} cannot compile C++: its g++ is not installed."
    if not host.accepts_std(requirements.std):
        return f"{host.path} ({host}) is too old for C++{requirements.std}."
    if requirements.too_old(host):
        return f"{host.path} ({host}) is too old for {context.torch}."
    errors = context.symptoms(CODE, of=step)
    return f"{host.path} ({host}) cannot compile this: {errors[0].line}" if errors else ""


def in_machine(context: MachineContext) -> Findings:
    needs, toolkit, chosen, _ = context.chosen
    if not chosen and (needs.machine.compilers or not WINDOWS):
        newest = toolkit.newest_host("gcc") if toolkit else None
        yield Finding(CODE, "No C++ compiler fits.", remedies.compiler(needs, newest))
    elif chosen and chosen is not needs.host and not isinstance(chosen, Msvc):
        export = SetVariable("`ninjafix fix` handles this, or you can run:", "CXX", chosen.path)
        yield Finding(CODE, "The default C++ compiler is missing or unfit.", export, advisory=True)
