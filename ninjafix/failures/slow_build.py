"""Work that does not change the program, or with --fast not on this machine."""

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
    summary="The build does work that is not needed.",
    cure=Manual(
        "Leave out Python's debug information, unused headers and, with --fast, other GPUs' code.",
        ("ninjafix", "run", "--fast", "--", "YOUR_COMMAND"),
    ),
    stage=Stage.SPEED,
)


def in_build(context: BuildContext) -> Findings:
    if not context.machine.building:
        return
    unused = context.unused_targets if context.policy.fast else ()
    if unused:
        message = f"No GPU here needs {format_targets(unused)}."
        yield Finding(CODE, message, edit("Leave them out.", drop_targets=tuple(map(str, unused))))
    if context.machine.installing and _only_python_asks_for_debug_information(context):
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
        if source not in policy.full_headers
        and may_be_light(step.call, context.unit(step.call, source))
    ]
    if not policy.light_headers:
        # A healthy build at import stays as it is, and so does an object that is finished.
        is_changed = context.machine.installing or policy.edits
        finished = tuple(
            source for output, source in light if _is_finished(context, output, source)
        )
        if is_changed and len(finished) < len(light):
            remedy = edit(
                "Give each the parts that it names.", light_headers=True, full_headers=finished
            )
            yield Finding(CODE, "Files include all of torch.", remedy)
        return
    # This rule runs last, so these are the errors that no other rule could cure.
    outputs = {error.output for error in context.errors}
    failed = tuple(source for output, source in light if output in outputs)
    if failed:
        names = ", ".join(map(os.path.basename, failed))
        message = f"The lighter header may be why {names} failed."
        yield Finding(CODE, message, edit("Use torch's own.", full_headers=failed))


def _is_finished(context: BuildContext, output: str, source: str) -> bool:
    """Whether its object is there, and no repair changes how that is compiled."""
    if context.machine.installing or context.clean or source in dict(context.policy.shims):
        return False
    old, new = (
        [step.call.arguments for step in each.steps if step.output == output]
        for each in (context.original, context)
    )
    return old == new and os.path.exists(context.path(output))
