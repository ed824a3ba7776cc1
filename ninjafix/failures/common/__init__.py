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
from ninjafix.logs.signature import END, ERROR, GAP, MASK, NEAR, PYTHON, SLASH, WRAPPER
from ninjafix.model.findings import Finding
from ninjafix.model.host import Host
from ninjafix.model.remedies import (
    Automatic,
    ClearLock,
    CondaInstall,
    DisableIsolation,
    EditCommands,
    InstallPackage,
    LimitJobs,
    Manual,
    OtherPython,
    PipInstall,
    Raw,
    Rebuild,
    Remedy,
    ReplacePackage,
    Retry,
    RunAgain,
    SetVariable,
    SupplyRequirement,
    break_lock,
)
from ninjafix.packages.recipes import recipe_for

if TYPE_CHECKING:
    from ninjafix.failures.common.build_context import BuildContext, Source, Step
    from ninjafix.failures.common.machine_context import MachineContext
    from ninjafix.failures.common.package_context import PackageContext
else:  # they are slow to import, and `explain` needs none of them
    BuildContext = Source = Step = MachineContext = PackageContext = Any
