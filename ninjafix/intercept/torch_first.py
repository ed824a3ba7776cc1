"""Installing torch before a package that needs it to be built, where one command brings both.

A first pass installs all the rest, so that the installer itself chooses torch. In pip the hook does
that. This file writes the first pass for uv.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from ninjafix.intercept.command_steps import inner_command, operands, tool_of
from ninjafix.intercept.install_kind import builds_wheel, is_installer
from ninjafix.intercept.install_options import install_request
from ninjafix.intercept.settings import RunOptions
from ninjafix.intercept.torch_pin import as_list_entry
from ninjafix.intercept.uv_environment import project_root
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.project import Project
from ninjafix.system.files import read_text
from ninjafix.system.text import encode, parse_toml

LEFT_OUT = "NINJAFIX_UV_LEFT_OUT"  # the projects for which a first pass has been made, a line each
_FILE_OPTION = re.compile(r"(-r|--requirements?=)?(.*)", re.S)


class Pass(NamedTuple):
    command: list[str]
    variables: dict[str, str]


def torch_to_add(project: Project, options: RunOptions) -> list[str]:
    """Return the requirements on torch that a first pass must have in the project's place."""
    is_allowed = options.download and project.needs_torch
    return project.torch_requirements or (["torch"] if is_allowed else [])


def allows_first_pass(command: Sequence[str]) -> bool:
    """Whether it is a plain uv command that installs into an environment."""
    words = inner_command(command)
    request = install_request(command)
    is_elsewhere = request.target or request.prefix or builds_wheel(words) or "--dry-run" in words
    return tool_of(words[0]) == "uv" and is_installer(command) and not is_elsewhere


def first_pass(command: Sequence[str], left_out: dict[str, list[str]], folder: Path) -> Pass:
    """`left_out` has the result of `torch_to_add` for each name. Files are written in `folder`."""
    words = inner_command(command)
    uv = list(command[: len(command) - len(words) + 1])  # with any launcher
    is_pip = "pip" in operands(words)[:2]
    root = project_root(words, Path.cwd())
    locked = [] if is_pip else parse_toml(read_text(root / "uv.lock")).get("package", [])
    if any(package["name"] == "torch" for package in locked):
        return Pass([*uv, *_sync_without(words, locked, list(left_out))], {})
    # An override whose marker is never true is uv's way to drop a requirement.
    overrides = _list(folder, [f"{name}; python_version < '0'" for name in left_out])
    own = os.environ.get("UV_OVERRIDE", "").split()
    variables = {"UV_OVERRIDE": " ".join([*own, as_list_entry(overrides)])}
    if is_pip:
        torch = [line for lines in left_out.values() for line in lines]
        is_complete = {"sync", "--no-deps", "--require-hashes"} & set(words)
        added = [] if is_complete else torch
        return Pass([*uv, *_without_sources(words[1:], folder), *added], variables)
    environment = root / os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
    install = ["pip", "install", "-p", str(environment), "-r", str(root / "pyproject.toml")]
    return Pass([*uv, *install, *InstallRequest(words[1:]).index_options], variables)


def _sync_without(words: list[str], locked: list[dict[str, object]], names: list[str]) -> list[str]:
    """All that has no wheel is left out at once, since each pass could find only one more."""
    names += [str(package["name"]) for package in locked if not package.get("wheels")]
    own = words[1:] if "sync" in operands(words)[:2] else ["sync"]
    own = [word for word in own if word not in ("--locked", "--frozen", "--inexact", "--exact")]
    return [*own, "--frozen", "--inexact", *(f"--no-install-package={name}" for name in names)]


def _without_sources(arguments: list[str], folder: Path) -> list[str]:
    """Drop folders and URLs, which no override can name, and filter requirements files alike."""
    request = InstallRequest(arguments)
    kept: list[str] = []
    for word in arguments:
        option, value = _FILE_OPTION.findall(word)[0]
        previous = kept[-1] if kept else ""
        is_operand = word in request.requirements
        is_list = option or previous in ("-r", "--requirement", "--requirements")
        is_list = is_list or (is_operand and "sync" in arguments)
        if is_list and os.path.isfile(value) and not value.endswith(".toml"):
            listed = InstallRequest(["-r", value])
            lines = [line for line in listed.requirements if not _is_source(line)]
            kept += [option + str(_list(folder, lines)), *listed.index_options]
            if listed.constraints:
                kept.append(f"--constraint={_list(folder, listed.constraints)}")
        elif previous in ("-e", "--editable"):
            kept.pop()
        elif not (is_operand and _is_source(word)):
            kept.append(word)
    # uv refuses a command that is left with no requirement.
    return kept if len(kept) >= len(arguments) else [*kept, "-r", str(_list(folder, []))]


def _is_source(line: str) -> bool:
    location = re.split(r";|\s--|#", line)[0].strip()
    return bool(re.search(r"^\.|[/\\]|\.tar\.gz$|\.zip$", location)) and ".whl" not in location


def _list(folder: Path, lines: list[str]) -> Path:
    path = folder / f"{os.urandom(8).hex()}.txt"
    path.write_bytes(encode("".join(f"{line}\n" for line in lines)))
    return path
