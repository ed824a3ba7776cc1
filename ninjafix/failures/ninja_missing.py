"""An environment without ninja, which torch needs even to load a finished build."""

from __future__ import annotations

from ninjafix.failures.common import (
    BuildContext,
    Failure,
    Finding,
    Findings,
    MachineContext,
    Manual,
    Messages,
    PipInstall,
    absent_program,
)
from ninjafix.system.wrappers import real_program

CODE = "ninja-missing"


FAILURE = Failure(
    CODE,
    rank=90,
    summary="torch found no working ninja on PATH.",
    cure=PipInstall(
        "Install ninja, and activate the environment so that its bin directory is on PATH.",
        ("ninja",),
    ),
    examples=("RuntimeError: Ninja is required to load C++ extensions",),
    messages=[
        Messages(
            "Ninja is required to load C++ extension",
            "Command '['ninja', '--version']' <=(?:returned|died)>",
            "Unable to find a build program corresponding to 'Ninja'",
            *absent_program("ninja"),
        )
    ],
    when_built=True,
    of_machine=True,
)


def in_build(context: BuildContext) -> Findings:
    if context.state.no_ninja:
        message = "There is no ninja on PATH or in the environment, so torch cannot load this."
        yield Finding(CODE, message, FAILURE.cure, advisory=True)


def in_machine(context: MachineContext) -> Findings:
    from ninjafix.builds.ninja import environment_ninja  # slow, and not needed for a log

    if real_program("ninja"):
        return
    is_installed = bool(environment_ninja(context.torch))
    cure = Manual("Activate the environment, which has one.") if is_installed else FAILURE.cure
    yield Finding(CODE, "There is no ninja on PATH.", cure, advisory=is_installed)
