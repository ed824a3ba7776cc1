"""Getting the toolchain that an environment's torch needs, before any build is known."""

from __future__ import annotations

from typing import Sequence

from ninjafix.machine.machine import Machine
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import InstallToolchain, Remedy
from ninjafix.toolchain import remedies
from ninjafix.toolchain.choose import Toolchain, choose_toolchain

TOOLKIT = "toolkit"
COMPILER = "compiler"
WHOLE_TOOLCHAIN = (TOOLKIT, COMPILER)


def provide_toolchain(
    machine: Machine, policy: Policy, exact: bool, wanted: Sequence[str]
) -> list[Remedy]:
    """Download what is `wanted` and missing, if that is allowed. Return remedies for the rest."""
    left = []
    for part in wanted:
        remedy = _remedy_if_missing(choose_toolchain(machine, policy, exact), part, exact)
        if isinstance(remedy, InstallToolchain) and machine.invocation.download:
            machine.invocation.download(remedy)
            machine.look_again()
        elif remedy:
            left.append(remedy)
    return left


def _remedy_if_missing(chosen: Toolchain, part: str, exact: bool) -> Remedy | None:
    needs, toolkit, host, _ = chosen
    if part == COMPILER:
        newest = toolkit.newest_host("gcc") if toolkit else None
        return None if host else remedies.compiler(needs, newest)
    cuda = needs.torch.cuda if needs.torch else None
    is_unusable = toolkit is None or (exact and toolkit.version != cuda and not needs.named)
    return remedies.toolkit(needs) if cuda and is_unusable else None
