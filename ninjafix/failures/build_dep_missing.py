"""A Python package that a project imports, and does not declare."""

from __future__ import annotations

from ninjafix.failures import unrecognised
from ninjafix.failures.common import (
    Facts,
    Failure,
    Finding,
    Host,
    Manual,
    Messages,
    PackageContext,
    PipInstall,
    Remedy,
    Retry,
    SupplyRequirement,
)
from ninjafix.model.build_requirements import BUILD_REQUIREMENTS

CODE = "build-dep-missing"

FAILURE = Failure(
    CODE,
    rank=80,
    summary="The project needs a Python package that it does not declare.",
    cure=Retry(
        "Install that package first, and turn build isolation off so that the build sees it.",
        download=True,
        from_start=True,
    ),
    examples=(
        "ModuleNotFoundError: No module named 'pkg_resources'",
        "error: invalid command 'bdist_wheel'",
    ),
    details=["The missing module is {module}.", "{frame_package} imports {module}."],
    messages=[
        Messages(
            f"No module named <='><module={'|'.join(BUILD_REQUIREMENTS)}><=['.]>",
            "invalid command 'bdist_<module=wheel>'",
            needs="installing",
        ),
        Messages("No module named <='><module=pkg_resources|distutils><='>"),
    ],
)


def remedy(host: Host, facts: Facts) -> Remedy:
    requirement = BUILD_REQUIREMENTS.get(facts["module"])
    work = host.work
    if not requirement:
        return Manual(unrecognised.FIND_ITS_NAME)
    may_supply = facts["installing"] and work.is_underway and work.may_download
    if may_supply and work.is_install:
        return SupplyRequirement(f"Supply {requirement} for this build only.", requirement)
    if may_supply or not facts["installing"]:
        return PipInstall(f"Install {requirement}.", (requirement,))
    text = f"Install {requirement} and turn build isolation off, or let ninjafix supply it."
    return Retry(text, download=True, from_start=True)


def at_import(context: PackageContext, module: str) -> Finding:
    message = f"{context.package.name} also imports {module}, which is not installed."
    cure = remedy(context.host, Facts(module=module))
    return Finding(CODE, message, cure, advisory=True, host=context.host)
