"""Finds a C++ compiler that is missing, incomplete or too old."""

from collections import Counter

from ninjafix.command.call import Call
from ninjafix.command.flags import GCC, NVCC
from ninjafix.model.remedies import Remedy
from ninjafix.rules import BuildContext, Finding, Findings, Stage, edit, rule
from ninjafix.rules.context import Step
from ninjafix.toolchain import install
from ninjafix.toolchain.choose import ToolchainRequirements

CODE = "host-compiler-unfit"


@rule(Stage.COMPILER)
def check(context: BuildContext) -> Findings:
    for family in () if context.windows else (GCC, NVCC):
        steps = [step for step in context.steps if step.call.family == family]
        steps = [step for step in steps if step.call.compiles_cxx or step.call.links]
        std = max((step.call.std or 0 for step in steps), default=0)
        requirements = context.requirements._replace(std=std)
        for step in steps:
            message = _problem(context, step, requirements)
            if message:
                yield Finding(CODE, message, _remedy(context, step.call, requirements))
                break


def _remedy(context: BuildContext, call: Call, requirements: ToolchainRequirements) -> Remedy:
    toolkit, unfit = context.toolkit if call.family == NVCC else None, context.host(call)
    oldest: Counter[str] = Counter()  # by kind, since gcc's and clang's versions do not compare
    if unfit and unfit.version and not unfit.is_incomplete:
        oldest[unfit.kind] = unfit.version[0] + 1
    host = requirements.best_host(toolkit, lambda other: other.version[0] >= oldest[other.kind])
    if host:
        key = "ccbin" if call.family == NVCC else "cxx"
        return edit(f"Use {host.path} ({host}).", **{key: host.path})
    newest = toolkit.newest_host("gcc") if toolkit else None
    return install.compiler(requirements, newest, oldest["gcc"])


def _problem(context: BuildContext, step: Step, requirements: ToolchainRequirements) -> str:
    host = context.host(step.call)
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
