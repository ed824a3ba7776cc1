"""All that is known of one failure: its words, how it shows, and its remedy.

A file in `failures/` has one `Failure`, named FAILURE, and any of the functions that are listed at
the end of that class. None has side effects. Unless a function that detects the failure knows the
exact edit, it asks the file's `remedy`, as `explain` does.
"""

from __future__ import annotations

from dataclasses import replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Callable, Iterator, NamedTuple, Sequence

from ninjafix.logs.facts import Facts
from ninjafix.model.findings import Finding
from ninjafix.model.host import Host
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import EditCommands, Remedy

if TYPE_CHECKING:
    from ninjafix.failures.common.build_context import BuildContext
    from ninjafix.failures.common.machine_context import MachineContext
    from ninjafix.failures.common.package_context import PackageContext
    from ninjafix.logs.scan import Hit

Findings = Iterator[Finding]

DOCTOR = ("ninjafix", "doctor")
CHECK = ("ninjafix", "check")

# A build is examined in this order, because later stages depend on the repairs of earlier ones.
Stage = IntEnum(
    "Stage", "PLATFORM TOOLKIT STANDARD COMPILER FLAGS SEARCH_PATHS SOURCES DIRECTORY SPEED"
)


class Messages:
    """Error messages that show a failure in a log. `logs.signature` describes the arguments.

    Where two match the same words, the failure of lower rank wins, unless its are `general`.
    A `summary` and a `cure` take the place of the failure's own.
    """

    def __init__(
        self,
        *templates: str,
        general: bool = False,
        summary: str = "",
        cure: Remedy | None = None,
        **conditions: Any,
    ) -> None:
        self.templates = templates
        self.general = general
        self.summary = summary
        self.cure = cure
        self.conditions = conditions


class Missing(NamedTuple):
    """The headers, names, symbols, libraries or modules whose absence is this failure."""

    kind: str  # see `logs.missing`
    pattern: str
    general: bool = False


class Failure(NamedTuple):
    code: str
    rank: int  # a root cause has a lower one than its effects
    summary: str
    cure: Remedy  # for the manual, and where no more is known
    wrong: str = ""  # a popular wrong fix, and why it is wrong
    examples: Sequence[str] = ()  # error messages, as people search for them
    details: Sequence[str] = ()  # sentences for the message, each if a log has its {facts}
    messages: Sequence[Messages] = ()
    missing: Sequence[Missing] = ()
    cascades: bool = False  # after it, the compiler reports many false errors in headers
    of_package: bool = False  # a traceback shows whose it is
    of_machine: bool = False  # and not of the project, so no patch holds its repair
    is_wrong_result: bool = False  # so a build that succeeds does not disprove it
    stage: Stage = Stage.DIRECTORY  # when `in_build` runs
    when_built: bool = False  # it also runs on an up-to-date build, which has nothing to compile

    # The functions. Without one, or if it returns nothing, the values above stand.
    in_build: Callable[[BuildContext], Findings] | None = None
    in_package: Callable[[PackageContext], Findings] | None = None
    in_machine: Callable[[MachineContext], Findings] | None = None
    more_messages: Callable[[], Iterator[Messages]] | None = None  # from a file; these come first
    in_log: Callable[[Hit], Hit] | None = None  # corrects any match
    describe: Callable[[Host, Facts], str] | None = None
    remedy: Callable[[Host, Facts], Remedy | None] | None = None

    @property
    def usual_remedy(self) -> Remedy:
        return self.with_warning(self.cure)

    def with_warning(self, remedy: Remedy) -> Remedy:
        return replace(remedy, description=f"{remedy.description} {self.wrong}".rstrip())


def edit(description: str, **changes: Any) -> EditCommands:
    """Return the remedy that edits the commands. The keywords are fields of `Policy`."""
    return EditCommands(description, Policy(**changes))
