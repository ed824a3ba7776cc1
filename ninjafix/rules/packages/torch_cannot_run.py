"""Finds a package whose torch has no code for the GPU. No other build of it can help then."""

from ninjafix.rules.checks.torch_cannot_run import check_gpus
from ninjafix.rules.package_context import PackageContext
from ninjafix.rules.rule import Findings


def check(context: PackageContext) -> Findings:
    if context.torch:
        gpus = context.all_gpus
        yield from check_gpus(context.machine, context.torch, gpus, context.gpus_are_named)
