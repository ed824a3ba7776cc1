"""Looking for the failures of the machine itself, before any build is known."""

from __future__ import annotations

from ninjafix.failures import torch_missing
from ninjafix.failures.common.catalogue import catalogue
from ninjafix.failures.common.machine_context import MachineContext
from ninjafix.model.findings import Finding
from ninjafix.toolchain.choose import Toolchain


def examine_machine(chosen: Toolchain, wants_gpu: bool = False) -> list[Finding]:
    needs = chosen.requirements
    if needs.torch is None:
        return [torch_missing.in_python(needs.machine.python)]
    host = needs.machine.host(needs.torch, needs.gpus)
    context = MachineContext(needs.torch, chosen, host, wants_gpu or bool(needs.gpus))
    checks = (failure.in_machine for failure in catalogue().values() if failure.in_machine)
    return [finding._replace(host=host) for check in checks for finding in check(context)]
