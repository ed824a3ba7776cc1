"""A build or a Python that has no torch."""

from __future__ import annotations

from ninjafix.failures.common import (
    Facts,
    Failure,
    Finding,
    Host,
    Manual,
    Messages,
    Remedy,
    Retry,
    RunAgain,
)
from ninjafix.machine.python import Python
from ninjafix.model.host import NO_ISOLATION
from ninjafix.model.remedies import DisableIsolation, InstallTorchFirst

CODE = "torch-missing"

FAILURE = Failure(
    CODE,
    rank=70,
    summary="The build cannot import torch: pip builds in an isolated environment that lacks it.",
    cure=Manual(
        "Install torch first, then turn pip's build isolation off.",
        ("pip", "install", "--no-build-isolation", "PACKAGE"),
    ),
    examples=("ModuleNotFoundError: No module named 'torch'",),
    messages=[
        Messages("No module named <='>torch<='>", needs="installing"),
        Messages("No module named <='>torch<='>", unless=("traceback",)),
    ],
)


def remedy(host: Host, facts: Facts) -> Remedy:
    work = host.work
    if work.is_underway and work.isolation_flag and host.torch:
        text = f"Add {work.isolation_flag}, so that the build uses the installed torch."
        return DisableIsolation(text, work.isolation_flag)
    adds_torch = work.is_install and "install" in work.arguments and not work.may_download
    if work.is_underway and adds_torch and not host.torch:
        text = "Install the torch that you want, or let ninjafix ask the installer for the newest."
        return Retry(text, download=True)
    if work.is_underway:
        return Manual("Install torch into that environment, and then run this again.")
    flags = () if NO_ISOLATION in work.command else (NO_ISOLATION,)
    return RunAgain(FAILURE.cure.description, flags)


def in_isolated_build(errors: str, host: Host) -> list[Finding]:
    """uv resolves the build requirements first, which needs the network and our torch version."""
    if "Failed to resolve requirements from" in errors and host.work.isolation_flag and host.torch:
        return [Finding(CODE, "The isolated build failed.", remedy(host, Facts()))]
    return []


def before_torch(name: str) -> Finding:
    cure = InstallTorchFirst("Install the other packages first.", name)
    return Finding(CODE, f"{name} needs torch to be built.", cure)


def in_python(python: Python) -> Finding:
    cure = Manual("Activate the environment that has torch, or name it with --python.")
    return Finding(CODE, f"{python.executable} has no torch.", cure)
