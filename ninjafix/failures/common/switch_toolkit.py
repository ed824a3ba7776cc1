"""Remedies that move a build to another CUDA toolkit. Several failures use them."""

from __future__ import annotations

import os

from ninjafix.failures.common import BuildContext, Manual, Remedy, edit
from ninjafix.machine.toolkits import Toolkit
from ninjafix.model.remedies import SetVariable
from ninjafix.toolchain import remedies
from ninjafix.toolchain.choose import ToolkitFilter


def other_toolkit(
    context: BuildContext, accept: ToolkitFilter = lambda t: True, preferred: Toolkit | None = None
) -> Toolkit | None:
    """Return the best toolkit except the current one, or None if the user named a toolkit."""
    if context.requested.nvcc:
        return None
    current = context.toolkit and context.toolkit.nvcc
    return context.requirements.best_toolkit(lambda t: t.nvcc != current and accept(t), preferred)


def use_toolkit(toolkit: Toolkit) -> Remedy:
    return edit(f"Build with {toolkit} in {toolkit.root}.", nvcc=toolkit.nvcc)


def switch_toolkit(
    context: BuildContext, accept: ToolkitFilter = lambda t: True, newer: bool = False
) -> Remedy:
    """Move to an installed toolkit that `accept` allows, or else say how to install one."""
    floor = context.toolkit.version if newer and context.toolkit else ()
    toolkit = other_toolkit(context, lambda t: accept(t) and t.version > floor)
    if toolkit:
        return use_toolkit(toolkit)
    if context.requested.nvcc:
        name = os.path.basename(context.requested.nvcc)
        return Manual(f"Leave out --nvcc ({name}), so that ninjafix can choose a toolkit.")
    return remedies.toolkit(context.requirements, floor)


def set_cuda_home(toolkit: Toolkit) -> Remedy:
    return SetVariable("`ninjafix run` handles this, or you can run:", "CUDA_HOME", toolkit.root)
