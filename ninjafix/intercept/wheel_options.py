"""Whether a finished wheel was built with the options that the user has given now."""

from __future__ import annotations

import os
import re
from typing import Iterable

from ninjafix.intercept.session import users_value
from ninjafix.model.errors import UnfitError
from ninjafix.model.policy import Policy
from ninjafix.packages.build_record import TOOL_VARIABLES, changes_the_program, record_of
from ninjafix.packages.distribution import Distribution

# conda's compilers set the other flags, and those two macros, in every environment.
_MACRO = re.compile(r"(?<!\S)-[DU] *(?!NDEBUG|_FORTIFY_SOURCE|CMAKE_|Python)(\S+)")


def check_options(wheel: Distribution, policy: Policy, names: Iterable[str] = ()) -> None:
    """Raise UnfitError if not. `names` are variables that its setup.py may read."""
    record = record_of(wheel)
    if record.flags != Policy(add_flag=policy.add_flag, remove_flag=policy.remove_flag):
        raise UnfitError("it was built with other flags.")
    for option in (*record.settings, *record.withheld):
        raise UnfitError(f"it was built with {option}.")
    for name in sorted({*names, *record.other_variables, "NVCC_APPEND_FLAGS"}):
        value = users_value(name)
        if value and changes_the_program(name) and record.variables.get(name) != value:
            raise UnfitError(f"you have set {name}, which its build may not have had.")
    for name, value in record.variables.items():
        is_set_here = value in (users_value(name), os.environ.get(name))
        if changes_the_program(name) and not (is_set_here or name.endswith("_FORCE_BUILD")):
            raise UnfitError(f"it was built with {name}={value}.")
    for name in TOOL_VARIABLES:
        ours = _MACRO.findall(users_value(name) or "")
        if ours != _MACRO.findall(record.variables.get(name, "")):
            raise UnfitError(f"it was built with other macros in {name}.")
