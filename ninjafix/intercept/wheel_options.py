"""Whether a finished wheel was built with the options that the user has given now."""

from __future__ import annotations

import os
from typing import Iterable

from ninjafix.intercept.session import users_value
from ninjafix.model.errors import UnfitError
from ninjafix.model.policy import Policy
from ninjafix.packages.build_record import BuildRecord, record_of
from ninjafix.packages.choices import TOOL_VARIABLES, with_compiler_flags
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.secret_options import is_only_for_access


def check_options(wheel: Distribution, policy: Policy, names: Iterable[str] = ()) -> None:
    """Raise UnfitError if not. `names` are variables that its setup.py may read."""
    record = record_of(wheel)
    variables = {}
    for name in sorted({*names, *record.variables, *record.other_variables, *TOOL_VARIABLES}):
        # A session sets some itself, here as in the wheel's build.
        is_same = record.variables.get(name) == os.environ.get(name)
        value = (os.environ.get(name) if is_same else users_value(name)) or ""
        if name in record.variables or not is_only_for_access(name, value):
            variables[name] = value
        if name.endswith("_FORCE_BUILD") and users_value(name) and not record.source:
            raise UnfitError(f"you have set {name}.")
    variables = {name: value or "" for name, value in with_compiler_flags(variables).items()}
    option = record.differs_from(BuildRecord().asking_for(variables).with_flags(policy))
    if option in variables and not record.chosen(option):
        raise UnfitError(f"you have set {option}, which its build may not have had.")
    if option:
        raise UnfitError(f"it was built with other options: {option}.")
