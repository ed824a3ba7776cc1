"""With --fast, work that this machine does not need. The binary behaves the same here."""

from __future__ import annotations

import os
import re

from ninjafix.command.call import Call
from ninjafix.failures.common import BuildContext, Failure, Finding, Findings, Manual, Stage, edit
from ninjafix.model.targets import format_targets
from ninjafix.sources.light_headers import may_be_light

CODE = "slow-build"


_DEBUG_FLAG = re.compile(r"(?<!\S)-g")


FAILURE = Failure(
    CODE,
    rank=480,
    summary="The build does work that this machine does not need. It is reported only with --fast.",
    cure=Manual(
        "Leave out other GPUs' targets, Python's debug information and unused headers.",
        ("ninjafix", "run", "--fast", "--", "YOUR_COMMAND"),
    ),
    stage=Stage.SPEED,
)


def in_build(context: BuildContext) -> Findings:
    if not (context.policy.fast and context.machine.building):
        return
    unused = context.unused_targets
    if unused:
        message = f"No GPU here needs {format_targets(unused)}."
        yield Finding(CODE, message, edit("Leave them out.", drop_targets=tuple(map(str, unused))))
    if _only_python_asks_for_debug_information(context):
        message = "Python's default flags ask for debug information."
        yield Finding(CODE, message, edit("Remove -g.", remove_flag=(("cxx", "-g"),)))
    yield from _headers(context)


def _only_python_asks_for_debug_information(context: BuildContext) -> bool:
    calls = [s.call for s in context.compile_steps if s.call.is_tool("cxx")]
    calls = [call for call in calls if "-g" in call.arguments]
    given = " ".join(os.environ.get(name, "") for name in ("CFLAGS", "CXXFLAGS", "CPPFLAGS"))
    given += "".join(f" {flag}" for _, flag in context.policy.add_flag)
    return bool(calls) and all(map(_is_pythons, calls)) and not _DEBUG_FLAG.search(given)


def _is_pythons(call: Call) -> bool:
    """setuptools starts with the flags that Python was built with, and they end with -fPIC."""
    pythons, _, rest = " ".join(call.arguments).partition(" -fPIC ")
    return "-DNDEBUG -g " in pythons and bool(rest) and not _DEBUG_FLAG.search(rest)


def _headers(context: BuildContext) -> Findings:
    policy = context.policy
    if policy.no_compat or context.windows:
        return
    light = [
        (step.output, source)
        for step in context.compile_steps
        for source in step.call.sources
        if source not in policy.full_headers and may_be_light(step.call, context.unit(step.call, source))
    ]
    if light and not policy.light_headers:
        message = "Files include all of torch."
        yield Finding(CODE, message, edit("Give each the parts that it names.", light_headers=True))
        return
    # This rule runs last, so these are the errors that no other rule could cure.
    outputs = {error.output for error in context.errors}
    failed = tuple(source for output, source in light if output in outputs)
    if failed:
        names = ", ".join(map(os.path.basename, failed))
        message = f"The lighter header may be why {names} failed."
        yield Finding(CODE, message, edit("Use torch's own.", full_headers=failed))
