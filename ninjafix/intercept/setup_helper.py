"""Answers the Python hook, which asks how to prepare the process that runs a project's setup.py."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import Any

from ninjafix.intercept.events import send_event
from ninjafix.intercept.reporting import reports_so_far, send_message, send_project, wrapper_machine
from ninjafix.intercept.session import Session
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.intercept.supply import supplied_in, supply_for
from ninjafix.intercept.target_variables import ARCH_LIST, for_setup_py
from ninjafix.intercept.torch_pin import torch_constraint
from ninjafix.intercept.variables import absent_gpus, jobs_for
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python, find_python
from ninjafix.machine.torch import Torch
from ninjafix.model.errors import NinjafixError, describe
from ninjafix.model.gpus import multiprocessors_of
from ninjafix.model.policy import Policy
from ninjafix.model.versions import format_version
from ninjafix.packages import build_record
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.project import Project
from ninjafix.packages.recipes import Recipe, recipe_named
from ninjafix.packages.source_tree import source_hash
from ninjafix.system.wrappers import BYPASS, EVENTS, FORCE_BUILD, PROJECT, STARTED, SUPPLIED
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
        return _record(WrapperSettings.load(folder), *details)
    return _preparation(folder, Project(Path(details[0])), *details[1:])


def _record(settings: WrapperSettings, project: str, torch_dir: str, *names: str) -> list[str]:
    """Return the name and text of a wheel's build record. `names` are the variables it read."""
    torch = Torch(torch_dir or settings.torch or "")
    reports = reports_so_far(project)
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
    reply.update(assumes_gpu=False, rebuild_before=0, arguments=[])
    with_wrappers = dict(os.environ)
    try:
        wants_cuda = not project.has_cuda_turned_off(arguments)
        _prepare(
            WrapperSettings.load(folder), project, python, bool(was_isolated), wants_cuda, reply
        )
    except (NinjafixError, OSError) as error:
        send_message(f"{project.name}: {describe(error)}")
    reply["variables"] = {n: v for n, v in reply["variables"].items() if with_wrappers.get(n) != v}
    return reply


def _prepare(
    settings: WrapperSettings,
    project: Project,
    python: str,
    was_isolated: bool,
    wants_cuda: bool,
    reply: dict[str, Any],
) -> None:
    os.environ[BYPASS] = "1"  # for the Pythons that we start
    if EVENTS in os.environ:
        reply["first"] += supplied_in(Path(os.environ[EVENTS], SUPPLIED))
    if not (project.uses_torch or os.environ.get(FORCE_BUILD)):
        return
    reply["variables"][PROJECT] = str(project.folder)
    builds_cuda = wants_cuda and project.builds_cuda
    send_project(project, builds_cuda)
    started = Path(os.environ.get(EVENTS, ""), STARTED)
    reply["rebuild_before"] = started.stat().st_mtime if started.exists() else time.time()
    recipe = recipe_named(project.name)
    reply["arguments"] = _arguments(project, recipe)
    if os.environ.get(FORCE_BUILD):
        reply["variables"].update(_forced_build(project, recipe))
    machine = Machine(python, settings.policy)
    outer = Machine(settings.python, settings.policy)
    if _is_build_environment(machine.python):
        # uv has isolated this build. Let it see the real environment, with its torch first.
        reply["first" if machine.torch else "last"] += outer.python.paths
        machine = outer
    else:
        reply["first"] += supply_for(settings, project, machine, was_isolated)
    # An environment that conda has just created is not the one that `run` chose variables for.
    is_other = machine.torch and machine.torch.directory != settings.torch
    needed = [TOOLKIT, COMPILER] if project.mentions_cuda else [COMPILER]
    exact = project.needs_exact_toolkit or recipe.exact_toolkit
    # Downloads wait until here, where it is known that a project needs them.
    if is_other or settings.lacks_toolchain or exact:
        settings.use_real_programs()
        invocation = wrapper_machine(settings).invocation
        session = Session(
            settings.policy, machine.python.executable, settings.options, exact, invocation, needed
        )
        reply["variables"].update(session.environment)
        for message in session.messages:
            send_message(message)
    env = {**os.environ, **reply["variables"]}
    chosen = list(jobs_for(recipe))
    if wants_cuda:
        chosen += for_setup_py(recipe, settings.policy, env)
    for variable in chosen:
        reply["variables"][variable.name] = variable.value
        send_message(str(variable))
    reply["gpus"] = [
        [gpu.name or str(gpu), *divmod(gpu.capability, 10), multiprocessors_of(gpu.name)]
        for gpu in absent_gpus(machine, settings.policy)
    ]
    # The targets that `run` has announced are built only if setup.py believes in a GPU.
    has_toolkit = ARCH_LIST in env and (
        not settings.lacks_toolchain or "CUDA_HOME" in reply["variables"]
    )
    is_blind = machine.torch and machine.torch.cuda and not machine.driver.visible_gpus
    if builds_cuda and project.looks_for_a_gpu and has_toolkit and is_blind:
        reply["assumes_gpu"] = not settings.policy.gpus


def _is_build_environment(python: Python) -> bool:
    return bool(re.search(r"[\\/](builds-v\d+|(pip-)?build-env-\w+)([\\/]|$)", python.prefix))


def _forced_build(project: Project, recipe: Recipe) -> dict[str, str]:
    """Return the variables that make setup.py compile, and not download a prebuilt wheel."""
    forced = re.findall(r"\b[A-Z][A-Z\d_]*_FORCE_BUILD\b", project.setup)
    settled = {*os.environ, *recipe.optional}  # the old install decides on optional modules
    needed = {name: value for name, value in recipe.variables.items() if name not in settled}
    return {**dict.fromkeys(forced, "TRUE"), **needed}


def _arguments(project: Project, recipe: Recipe) -> list[str]:
    """Return the arguments that an old setup.py takes in place of variables that are set."""
    words = re.findall(r"[\w-]+", project.setup)
    return [
        argument
        for name, argument in recipe.arguments.items()
        if os.environ.get(name) == "1" and argument in words and name not in words
    ]
