"""Answers the questions of the Python hook. Each answer is printed as JSON."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ninjafix.failures import wheel_unfit
from ninjafix.intercept.announcement import announce
from ninjafix.intercept.archive_hash import archive_hash, note_archive
from ninjafix.intercept.backend_call import settings_of
from ninjafix.intercept.events import send_event
from ninjafix.intercept.install_options import cache_variables
from ninjafix.intercept.installs import note_install, note_named
from ninjafix.intercept.named_wheels import stranger_in
from ninjafix.intercept.preparation import preparation, refusal_to_build
from ninjafix.intercept.ready_wheel import keep_wheel, was_served
from ninjafix.intercept.reporting import reports_so_far, send_message
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.intercept.target_variables import listed_targets
from ninjafix.intercept.torch_first import in_place_of
from ninjafix.intercept.torch_pin import torch_constraint
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import find_python
from ninjafix.machine.torch import Torch
from ninjafix.model.versions import format_version
from ninjafix.packages import build_record
from ninjafix.packages.choices import TOOL_VARIABLES, with_compiler_flags
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.named_variables import named_variables
from ninjafix.packages.project import Project
from ninjafix.packages.source_tree import source_hash
from ninjafix.repair.project_edits import project_edits
from ninjafix.system.wrappers import BYPASS, EVENTS, INDEX_OPTIONS


def answer(folder: str, question: str, *details: str) -> object:
    os.environ[BYPASS] = "1"  # for the Pythons that we start
    if question == "installing":
        return _installing(folder, *details)
    if question == "project":
        return _about_project(WrapperSettings.load(folder), *details)
    if question == "torch-first":
        send_message(f"{details[0]} needs torch to be built. Installing the other packages first.")
    elif question == "conflict":
        send_event("conflict", details[0].encode())
    elif question == "fallback":
        name = Project(Path(details[0])).name
        send_message(f"{name}: the build with its GPU half has failed. Trying without it.")
        send_event("fallback", os.fsencode(details[0]))
    elif question == "prepare":
        note_archive(Path(details[0]).parent)
        return preparation(WrapperSettings.load(folder), *details)
    elif question == "compiling":
        return announce(WrapperSettings.load(folder), *details)
    elif question == "forbidden":
        return refusal_to_build(Project(Path(details[0])))
    elif question == "built":
        is_sound = bool(details[1]) and all(report.ok for report in reports_so_far(details[0]))
        keep_wheel(
            Path(details[0]), WrapperSettings.load(folder).options.wheels.output_folder, is_sound
        )
    elif question == "served":
        return was_served(Path(details[0]))
    elif question == "record":
        return _record(WrapperSettings.load(folder), *details)
    return None


def _installing(folder: str, executable: str, *words: str) -> object:
    """An installer is about to change this Python's packages. `words` are pip's arguments."""
    python = find_python(executable)
    request = InstallRequest(words)
    note_install(os.environ.get(EVENTS, ""), python, request)
    note_named(os.environ.get(EVENTS, ""), python, request)
    pin, file = torch_constraint([request], python, os.environ.get(EVENTS, folder))
    variables = {INDEX_OPTIONS: json.dumps(request.index_options)}
    if EVENTS in os.environ:
        variables.update(cache_variables(request, os.environ[EVENTS]))
    return {
        "pin": pin,
        "file": file,
        "variables": variables,
        "names_torch": request.names("torch"),
        "refusal": _refusal(folder, executable, request),
    }


def _refusal(folder: str, executable: str, request: InstallRequest) -> str:
    machine = Machine(executable)
    recipe = stranger_in(request, machine, WrapperSettings.load(folder).options)
    finding = recipe and wheel_unfit.of_stranger(recipe, machine.host())
    return f"ninjafix: {finding.message} {finding.fix}" if finding else ""


def _about_project(settings: WrapperSettings, folder: str, python: str, isolated: str) -> object:
    """An installer is about to build it for this Python."""
    project = Project(Path(folder))
    has_torch = project.uses_torch and bool(find_python(python).torch_dir)
    if has_torch and isolated:
        send_message(f"{project.name}: no build isolation, so that it builds against your torch")
    return {
        "name": project.name,
        "end_isolation": has_torch and bool(isolated),
        "wants_torch": project.uses_torch and project.builds_with_torch,
        "added": project.requirements if has_torch else in_place_of(project, settings.options),
    }


def _record(
    settings: WrapperSettings, project: str, kind: str, torch_dir: str, words: str, *names: str
) -> list[str]:
    """Return the name and text of a wheel's build record.

    `words` are the backend's command, as JSON. `names` are the variables that it read.
    """
    torch = Torch(torch_dir or settings.torch or "")
    reports = reports_so_far(project)
    targets = {target for report in reports for target in report.targets}
    record = build_record.BuildRecord(
        torch=torch.release,
        cuda=format_version(torch.cuda or ()),
        targets=sorted(targets or map(str, listed_targets())),
        source=source_hash(Path(project)),
        archive=archive_hash(Path(project)),
        repairs=sorted({f.code for report in reports for f in report.findings if f.repairable}),
        edits=project_edits((f for report in reports for f in report.findings), project),
    )
    if kind == "editable":  # its binaries change while its metadata stays
        record = build_record.BuildRecord()
    names += (*named_variables(Project(Path(project))), *TOOL_VARIABLES)
    read = with_compiler_flags({name: os.environ.get(name) for name in names})
    record = record.with_variables(read).with_settings(settings_of(json.loads(words)))
    return [build_record.FILE, record.with_flags(settings.policy).as_text()]
