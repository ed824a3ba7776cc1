"""Where a package's replacement goes, and when there is no such place."""

from __future__ import annotations

import os
from pathlib import Path

from ninjafix.machine.python import Python
from ninjafix.model.errors import PackageError
from ninjafix.model.host import Installers
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer_settings import is_true, pip_settings
from ninjafix.system.files import is_within

_USE_A_VENV = "Create a virtual environment, and install the package there under `ninjafix run`."


def site_for(package: Distribution, python: Python) -> Path:
    """Return the site-packages that gets the new package and the backup. Raise if none may."""
    own = python.own_sites
    site = next((site for site in own if is_within(package.root, site)), None)
    if site is None and own and (package.is_editable or _is_behind(package, python)):
        site = next((site for site in own if os.access(site, os.W_OK)), own[0])
    if site is None:
        message = f"{package} is installed outside the environment {python.prefix}"
        raise PackageError(message, _USE_A_VENV)
    if not os.access(site, os.W_OK):
        message = f"{site} is read-only for you, so {package} cannot be replaced"
        raise PackageError(message, _USE_A_VENV)
    if not package.is_editable and is_within(package.root, site):
        _refuse_if_linked(package)
    return Path(site)


def _refuse_if_linked(package: Distribution) -> None:
    """A folder that was only moved to another disk is still this environment's own."""
    for link in filter(Path.is_symlink, [package.info, *package.modules.values()]):
        real = link.resolve()
        in_checkout = any((folder / ".git").exists() for folder in (real, *list(real.parents)[:2]))
        if in_checkout or real.parent.name.endswith("-packages"):
            raise PackageError(
                f"{link} is a link to {real}, which is not this environment's to change",
                "Remove the link, and install the package here under `ninjafix run`.",
            )


def _is_behind(package: Distribution, python: Python) -> bool:
    """Whether a virtual environment only borrows it, and would prefer a copy of its own."""
    later = python.paths[python.paths.index(python.own_sites[0]) :]
    return python.is_virtual and str(package.root) in later


def refuse_if_managed(python: Python, using: Installers) -> None:
    if not python.externally_managed:
        return
    variables = (f"{tool}_BREAK_SYSTEM_PACKAGES" for tool in ("PIP", "UV"))
    if any(is_true(os.environ.get(name)) for name in variables):
        return
    if not is_true(pip_settings(using).get("break-system-packages")):
        raise PackageError(
            f"{python.prefix} is externally managed, by the system's package manager",
            f"In a container, set PIP_BREAK_SYSTEM_PACKAGES=1. Or else: {_USE_A_VENV}",
        )
