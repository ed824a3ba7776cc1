"""Supplying build requirements for one build, without installing them."""

from __future__ import annotations

import glob
import os
import shutil
from pathlib import Path

from ninjafix.intercept.reporting import send_message
from ninjafix.intercept.settings import RunOptions, WrapperSettings
from ninjafix.intercept.users_installer import installer_under
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python
from ninjafix.model.build_requirements import BUILD_REQUIREMENTS
from ninjafix.packages.dependencies import Supplier, is_missing
from ninjafix.packages.distribution import installed
from ninjafix.packages.installer import Index
from ninjafix.packages.project import Project
from ninjafix.packages.requirements import parse_requirements
from ninjafix.system.digest import digest
from ninjafix.system.files import user_dir
from ninjafix.system.scratch import scratch_space
from ninjafix.system.wrappers import EVENTS, SUPPLIED


def supply_for(
    settings: WrapperSettings, project: Project, machine: Machine, was_isolated: bool
) -> list[str]:
    """Install the missing build requirements into a temporary folder, and return that folder.

    An isolated build would have downloaded the declared ones, so they need no further consent.
    """
    download = settings.options.download
    wanted = project.declared_requirements if was_isolated or download else []
    if download:
        modules = project.imported_modules()
        paths = machine.python.paths
        absent = (m for m in modules if not any(glob.glob(f"{glob.escape(p)}/{m}*") for p in paths))
        wanted += [
            BUILD_REQUIREMENTS[m] for m in absent if m in BUILD_REQUIREMENTS and m != "distutils"
        ]
    missing = _unsatisfied(wanted, machine.python)
    # setuptools has had its own bdist_wheel since 70.1.
    is_for_setuptools = missing == ["wheel"] and "wheel" not in project.imported_modules()
    if not missing or (
        is_for_setuptools and not _unsatisfied(["setuptools>=70.1"], machine.python)
    ):
        return []
    key = digest(ascii([machine.python.executable, missing]).encode())[:16]
    folder = Path(os.environ.get(EVENTS) or user_dir("cache"), f"{SUPPLIED}-{key}")
    if not folder.is_dir():
        send_message(f"{project.name}: supplying {', '.join(missing)} for this build only")
        supply(folder, missing, machine.python, settings.options)
    return supplied_in(folder)


def _unsatisfied(lines: list[str], python: Python) -> list[str]:
    have = {each.key: each for each in installed(python.paths)}
    return [str(each) for each in parse_requirements(lines, python) if is_missing(each, have)]


def supply(folder: Path, lines: list[str], python: Python, options: RunOptions) -> None:
    """Install build requirements under a folder, with what they need and the environment lacks."""
    with scratch_space() as scratch:
        index = Index(arguments=tuple(options.index_options))
        supplier = Supplier(installer_under(options, python, scratch), python, index)
        for package in supplier.for_build(lines):
            shutil.copytree(package.root, folder / package.key, dirs_exist_ok=True)


def supplied_in(folder: Path) -> list[str]:
    return sorted(map(str, folder.glob("*")))
