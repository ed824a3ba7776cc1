"""What the files for failures share, and what reads them all."""

from typing import TYPE_CHECKING, Any

from ninjafix.failures.common.failure import (
    CHECK,
    DOCTOR,
    Failure,
    Findings,
    Messages,
    Missing,
    Stage,
    edit,
)
from ninjafix.logs.facts import Facts
from ninjafix.logs.host import safe
from ninjafix.logs.missing import HEADER, LIBRARY, MODULE, NAME, SYMBOL
from ninjafix.logs.phrases import NO_FILE, absent_in_windows, absent_program
from ninjafix.logs.scan import Hit
from ninjafix.logs.signature import END, ERROR, GAP, MASK, NEAR, PYTHON, SLASH, VAGUE, WRAPPER
from ninjafix.model.findings import Finding
from ninjafix.model.host import Host
from ninjafix.model.remedies import (
    CondaInstall,
    EditCommands,
    InstallPackage,
    Manual,
    PipInstall,
    Rebuild,
    Remedy,
    ReplacePackage,
    Retry,
    RunAgain,
    SetVariable,
)
from ninjafix.packages.recipes import recipe_for

if TYPE_CHECKING:
    from ninjafix.failures.common.build_context import BuildContext, Step
    from ninjafix.failures.common.machine_context import MachineContext
    from ninjafix.failures.common.package_context import PackageContext
else:  # they are slow to import, and `explain` needs none of them
    BuildContext = Step = MachineContext = PackageContext = Any

__all__ = [
    "CHECK",
    "DOCTOR",
    "END",
    "ERROR",
    "GAP",
    "HEADER",
    "LIBRARY",
    "MASK",
    "MODULE",
    "NAME",
    "NEAR",
    "NO_FILE",
    "PYTHON",
    "SLASH",
    "SYMBOL",
    "VAGUE",
    "WRAPPER",
    "BuildContext",
    "CondaInstall",
    "EditCommands",
    "Facts",
    "Failure",
    "Finding",
    "Findings",
    "Hit",
    "Host",
    "InstallPackage",
    "MachineContext",
    "Manual",
    "Messages",
    "Missing",
    "PackageContext",
    "PipInstall",
    "Rebuild",
    "Remedy",
    "ReplacePackage",
    "Retry",
    "RunAgain",
    "SetVariable",
    "Stage",
    "Step",
    "absent_in_windows",
    "absent_program",
    "edit",
    "recipe_for",
    "safe",
]
