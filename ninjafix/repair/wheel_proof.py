"""Refusing a wheel that would not work here. Each function raises UnfitError with the reason."""

from __future__ import annotations

from ninjafix.failures.common.package_context import PackageContext
from ninjafix.model.errors import UnfitError
from ninjafix.model.remedies import Manual
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.origin import unmet_torch_requirement
from ninjafix.repair.environment import Environment
from ninjafix.repair.examine_package import examine_package
from ninjafix.repair.verification import Verification
from ninjafix.repair.verify_package import verify_package

OTHER_FILES = Manual("Other files would help.")


def examine_wheel(context: PackageContext, needs_gpu_code: bool) -> None:
    for problem in examine_package(context):
        if problem.remedy == OTHER_FILES:
            raise UnfitError(problem.message)
    torch = context.torch
    if needs_gpu_code and torch and torch.cuda and context.loadable and not context.has_gpu_code:
        raise UnfitError("it has no GPU code.")


def refuse_unless_proved(result: Verification) -> None:
    if result.load_error:
        raise UnfitError(f"importing it gives {result.load_error}")
    for finding in result.findings:
        raise UnfitError(finding.message)


def prove_published(environment: Environment, wheel: Distribution, needs_gpu_code: bool) -> None:
    """For a package that is not installed yet. Its code runs only if all else holds."""
    machine = environment.machine
    unmet = unmet_torch_requirement(wheel, machine.torch, machine.python)
    if unmet:
        raise UnfitError(unmet)
    context = environment.context(wheel, OTHER_FILES)
    if not wheel.binaries:
        raise UnfitError("it has no compiled module.")
    examine_wheel(context, needs_gpu_code)
    refuse_unless_proved(verify_package(context, [str(wheel.root)], {}))
