"""A lock file that makes every import wait forever."""

from __future__ import annotations

from ninjafix.failures.common import (
    CHECK,
    END,
    ERROR,
    MASK,
    NEAR,
    SLASH,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Messages,
    Remedy,
)
from ninjafix.model.remedies import ClearLock, break_lock

CODE = "stale-lock"


FAILURE = Failure(
    CODE,
    rank=170,
    summary="The import waits for a build lock, probably one left by a killed process.",
    cure=break_lock("DIR"),
    wrong="Do not delete a live lock or the whole cache: other builds are lost or corrupted.",
    examples=("baton.wait()\nKeyboardInterrupt",),
    messages=[
        Messages(
            "baton.wait()",
            f"file_baton.py{NEAR}in wait",
            "wait (<=[^()]{0,80}?>file_baton.py",
            "time.sleep(self.wait_seconds)",
            unless=("whole-function",),
        ),
        Messages(
            f"Waited on lock file '<directory>{SLASH}lock' for",
            f"as PyTorch extensions root...<=(?:\\^C)?[]}}',]{{0,12}}{END}>",
            unless=("loaded", MASK, ERROR),
        ),
    ],
    when_built=True,
    of_machine=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    if host.work.directory:
        return FAILURE.with_warning(break_lock(host.work.directory))
    text = "This lists the locked directories, each with the command that clears it."
    return FAILURE.with_warning(Manual(text, CHECK))


def in_build(context: BuildContext) -> Findings:
    stale = context.state.stale_lock
    doubtful = context.state.doubtful_lock
    if stale:
        message = f"The build's lock file is stale ({stale}), so imports will wait forever."
        yield Finding(CODE, message, ClearLock("Remove it."))
    elif doubtful:
        message = f"The build's lock file may be stale, but {doubtful}."
        yield Finding(CODE, message, FAILURE.with_warning(break_lock(str(context.directory))))
