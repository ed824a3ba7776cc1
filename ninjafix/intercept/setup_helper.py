"""Answers the Python hook, which asks how to prepare the process that runs a project's setup.py."""

from __future__ import annotations

import glob
import hashlib
import os
import re
import shutil
import time
from pathlib import Path
from typing import Any

from ninjafix.intercept.events import send_event
from ninjafix.intercept.reporting import reports_so_far, send_message, send_project, wrapper_machine
from ninjafix.intercept.session import Session
from ninjafix.intercept.settings import RunOptions, Settings
from ninjafix.intercept.torch_pin import torch_constraint
from ninjafix.intercept.variables import ARCH_LIST, absent_gpus
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python, find_python
from ninjafix.machine.torch import Torch
from ninjafix.model.build_requirements import BUILD_REQUIREMENTS
from ninjafix.model.errors import NinjafixError, describe
from ninjafix.model.gpus import multiprocessors_of
from ninjafix.model.policy import Policy
from ninjafix.model.versions import format_version
from ninjafix.packages import build_record
from ninjafix.packages.dependencies import Supplier, is_missing
from ninjafix.packages.distribution import installed
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.installer import Index, Installer, working_installer
from ninjafix.packages.project import Project
from ninjafix.packages.requirements import parse_requirements
from ninjafix.packages.source_tree import source_hash
from ninjafix.system.files import user_dir
from ninjafix.system.scratch import Scratch, scratch_space
from ninjafix.system.wrappers import BYPASS, EVENTS, FORCE_BUILD, PROJECT, STARTED, SUPPLIED
from ninjafix.toolchain.install import installers_for
from ninjafix.toolchain.provide import COMPILER, TOOLKIT


def answer(folder: str, question: str, *details: str) -> object:
    if question == "uses-torch":
        return Project(Path(details[0])).uses_torch
    if question == "constraint":
        os.environ[BYPASS] = "1"
        request = InstallRequest(details[1:])
        return torch_constraint([request], find_python(details[0]), os.environ.get(EVENTS, folder))
    if question == "conflict":
        return send_event("conflict", details[0].encode())
    if question == "fallback":
        name = Project(Path(details[0])).name
        send_message(f"{name}: the build with its GPU half has failed. Trying without it.")
        return send_event("fallback", os.fsencode(details[0]))
    if question == "record":
        return _record(Settings.load(folder), *details)
    return _preparation(folder, Project(Path(details[0])), *details[1:])


def _record(settings: Settings, project: str, torch_dir: str, *names: str) -> list[str]:
    """Return the name and text of a wheel's build record. `names` are the variables it read."""
    torch, reports = Torch(torch_dir or settings.torch or ""), reports_so_far(project)
    record = build_record.BuildRecord(
        torch=torch.release,
        cuda=format_version(torch.cuda or ()),
        targets=sorted({target for report in reports for target in report.targets}),
        source=source_hash(Path(project)),
        repairs=sorted({f.code for report in reports for f in report.findings if f.repairable}),
        flags=Policy(add_flag=settings.policy.add_flag, remove_flag=settings.policy.remove_flag),
    )
    read = {name: os.environ.get(name) for name in (*names, *build_record.TOOL_VARIABLES)}
    return [build_record.FILE, record.with_variables(read).as_text()]


def _preparation(
    folder: str, project: Project, python: str, was_isolated: str, *arguments: str
) -> object:
    reply: dict[str, Any] = {"variables": {}, "first": [], "last": [], "gpus": []}
    reply.update(assumes_gpu=False, rebuild_before=0)
    with_wrappers = dict(os.environ)
    try:
        builds_cuda = project.builds_cuda and not project.has_cuda_turned_off(arguments)
        _prepare(Settings.load(folder), project, python, bool(was_isolated), builds_cuda, reply)
    except (NinjafixError, OSError) as error:
        send_message(f"{project.name}: {describe(error)}")
    reply["variables"] = {n: v for n, v in reply["variables"].items() if with_wrappers.get(n) != v}
    return reply


def _prepare(
    settings: Settings,
    project: Project,
    python: str,
    was_isolated: bool,
    builds_cuda: bool,
    reply: dict[str, Any],
) -> None:
    os.environ[BYPASS] = "1"  # for the Pythons that we start
    if EVENTS in os.environ:
        reply["first"] += supplied_in(Path(os.environ[EVENTS], SUPPLIED))
    if not (project.uses_torch or os.environ.get(FORCE_BUILD)):
        return
    reply["variables"][PROJECT] = str(project.folder)
    send_project(project, builds_cuda)
    started = Path(os.environ.get(EVENTS, ""), STARTED)
    reply["rebuild_before"] = started.stat().st_mtime if started.exists() else time.time()
    if os.environ.get(FORCE_BUILD):
        reply["variables"].update(_forced_build(project))
    machine, outer = Machine(python, settings.policy), Machine(settings.python, settings.policy)
    if _is_build_environment(machine.python):
        # uv has isolated this build. Let it see the real environment, with its torch first.
        reply["first" if machine.torch else "last"] += outer.python.paths
        machine = outer
    else:
        reply["first"] += _supply(settings, project, machine, was_isolated)
    # An environment that conda has just created is not the one that `run` chose variables for.
    is_other = machine.torch and machine.torch.directory != settings.torch
    needed = [TOOLKIT] * project.mentions_cuda + [COMPILER]
    # Downloads wait until here, where it is known that a project needs them.
    if is_other or settings.lacks_toolchain or project.needs_exact_toolkit:
        settings.use_real_programs()
        downloads, exact = wrapper_machine(settings).downloads, project.needs_exact_toolkit
        session = Session(
            settings.policy, machine.python.executable, settings.options, exact, downloads, needed
        )
        reply["variables"].update(session.environment)
        for message in session.messages:
            send_message(message)
    reply["gpus"] = [
        [gpu.name or str(gpu), *divmod(gpu.capability, 10), multiprocessors_of(gpu.name)]
        for gpu in absent_gpus(machine, settings.policy)
    ]
    # The targets that `run` has announced are built only if setup.py believes in a GPU.
    has_toolkit = ARCH_LIST in {**os.environ, **reply["variables"]} and (
        not settings.lacks_toolchain or "CUDA_HOME" in reply["variables"]
    )
    is_blind = machine.torch and machine.torch.cuda and not machine.driver.visible_gpus
    if builds_cuda and project.looks_for_a_gpu and has_toolkit and is_blind:
        reply["assumes_gpu"] = not settings.policy.gpus


def _is_build_environment(python: Python) -> bool:
    return bool(re.search(r"[\\/](builds-v\d+|(pip-)?build-env-\w+)([\\/]|$)", python.prefix))


def _supply(
    settings: Settings, project: Project, machine: Machine, was_isolated: bool
) -> list[str]:
    """Install the missing build requirements into a temporary folder, and return that folder.

    An isolated build would have downloaded the declared ones, so they need no further consent.
    """
    download = settings.options.download
    wanted = project.declared_requirements if was_isolated or download else []
    if download:
        modules, paths = project.imported_modules(), machine.python.paths
        absent = (m for m in modules if not any(glob.glob(f"{glob.escape(p)}/{m}*") for p in paths))
        wanted += [
            BUILD_REQUIREMENTS[m] for m in absent if m in BUILD_REQUIREMENTS and m != "distutils"
        ]
    missing = _unsatisfied(wanted, machine.python)
    # setuptools has had its own bdist_wheel since 70.1.
    if missing == ["wheel"] and "wheel" not in project.imported_modules():
        missing = missing * bool(_unsatisfied(["setuptools>=70.1"], machine.python))
    if not missing:
        return []
    key = hashlib.sha256(ascii([machine.python.executable, missing]).encode()).hexdigest()[:16]
    folder = Path(os.environ.get(EVENTS) or user_dir("cache"), f"{SUPPLIED}-{key}")
    if not folder.is_dir():
        send_message(f"{project.name}: supplying {', '.join(missing)} for this build only")
        supply(folder, missing, machine.python, settings.options)
    return supplied_in(folder)


def _unsatisfied(lines: list[str], python: Python) -> list[str]:
    have = {each.key: each for each in installed(python.paths)}
    return [str(each) for each in parse_requirements(lines, python) if is_missing(each, have)]


def installer_under(options: RunOptions, python: Python, scratch: Scratch) -> Installer:
    """Return the installer of the user's command, which alone understands its options."""
    using = installers_for(python.executable)._replace(uv=options.uv)
    return Installer(working_installer(using, python, "uv" if options.uv else "pip"), scratch)


def supply(folder: Path, lines: list[str], python: Python, options: RunOptions) -> None:
    """Install build requirements under a folder, with what they need and the environment lacks."""
    with scratch_space() as scratch:
        index = Index(arguments=tuple(options.index_options))
        supplier = Supplier(installer_under(options, python, scratch), python, index)
        for package in supplier.for_build(lines):
            shutil.copytree(package.root, folder / package.key, dirs_exist_ok=True)


def supplied_in(folder: Path) -> list[str]:
    return sorted(map(str, folder.glob("*")))


def _forced_build(project: Project) -> dict[str, str]:
    """Return the variables that stop setup.py from downloading a prebuilt wheel."""
    return dict.fromkeys(re.findall(r"\b[A-Z][A-Z\d_]*_FORCE_BUILD\b", project.setup), "TRUE")
