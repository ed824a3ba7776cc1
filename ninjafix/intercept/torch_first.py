"""Installing torch before a package that needs it to be built, where one command brings both.

A first pass installs all the rest, so that the installer itself chooses torch. In pip the hook does
that. This file writes the first pass for uv.
"""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from ninjafix.intercept.command_steps import inner_command, runs_in_environment, tool_of
from ninjafix.intercept.install_kind import builds_wheel, is_installer
from ninjafix.intercept.install_options import install_request
from ninjafix.intercept.settings import RunOptions
from ninjafix.intercept.torch_pin import as_list_entry
from ninjafix.intercept.uv_environment import project_root
from ninjafix.machine.python import Python
from ninjafix.packages.distribution import canonical_name, installed, requirement_name
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.lock_files import packages_in
from ninjafix.packages.project import Project
from ninjafix.system.text import encode

UV_COMMAND = "NINJAFIX_UV_COMMAND"  # as JSON: a `Command`, if it may be run again
_SUBCOMMANDS = ("pip", "sync", "add", "run")
_FILE_OPTION = re.compile(r"(-r|--requirements?=)?(.*)", re.S)


class Pass(NamedTuple):
    command: list[str]
    variables: dict[str, str]


def torch_to_add(project: Project, options: RunOptions) -> list[str]:
    """Return the requirements on torch that a first pass must have in the project's place."""
    is_allowed = options.download and project.needs_torch
    return project.torch_requirements or (["torch"] if is_allowed else [])


class Command(NamedTuple):
    """A plain uv command that installs into an environment."""

    launcher: list[str]  # with uv itself
    arguments: list[str]
    folder: str
    left_out: dict[str, list[str]]  # for each project that must wait, the result of `torch_to_add`

    @property
    def subcommand(self) -> str:
        return next((word for word in self.arguments if word in _SUBCOMMANDS), "")

    def as_variables(self) -> dict[str, str]:
        return {UV_COMMAND: json.dumps(self)}

    def must_wait(self, name: str, python: Python, caller: Sequence[str]) -> bool:
        """Whether torch is still to come. `caller` is the uv that builds, where that is known."""
        # The program of `uv run` may start a uv of its own, and must not be run again.
        is_own = caller[1 : len(self.arguments) + 1] == self.arguments
        if name in self.left_out or (self.subcommand == "run" and not is_own):
            return False
        torch = next((each for each in installed(python.paths) if each.key == "torch"), None)
        if not (torch and python.torch_dir):
            return not python.torch_dir
        os.chdir(self.folder)
        versions = [str(each["version"]) for each in self._locked() if each["name"] == "torch"]
        if versions and torch.version not in versions:
            return True
        return self._request().asks_for_another("torch", torch.version, python)

    def first_pass(self, scratch: Path) -> Pass:
        """The files that it needs are written in `scratch`."""
        # An override whose marker is never true is uv's way to drop a requirement.
        overrides = _list(scratch, [f"{name}; python_version < '0'" for name in self.left_out])
        own = os.environ.get("UV_OVERRIDE", "").split()
        variables = {"UV_OVERRIDE": " ".join([*own, as_list_entry(overrides)])}
        names = set(map(canonical_name, self.left_out))
        if self.subcommand == "pip":
            is_complete = {"sync", "--no-deps", "--require-hashes"} & set(self.arguments)
            added = (
                [] if is_complete else [line for each in self.left_out.values() for line in each]
            )
            return Pass(
                [*self.launcher, *_without(self.arguments, names, scratch), *added], variables
            )
        request = self._request()
        locked = self._locked()
        if any(each["name"] == "torch" for each in locked) and not request.names("torch"):
            own = self.arguments if self.subcommand == "sync" else ["sync"]
            return Pass([*self.launcher, *_sync_without(own, locked, sorted(names))], {})
        root = self._root()
        environment = root / os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
        install = ["pip", "install", "-p", str(environment), "-r", str(root / "pyproject.toml")]
        # `uv add` takes options whose values look like names, so only torch's own is passed on.
        added = [
            line for line in request.requirements if requirement_name(line).startswith("torch")
        ]
        return Pass([*self.launcher, *install, *request.index_options, *added], variables)

    def _request(self) -> InstallRequest:
        return InstallRequest([] if self.subcommand == "run" else self.arguments)

    def _root(self) -> Path:
        return project_root(self.arguments, Path(self.folder))

    def _locked(self) -> list[dict[str, Any]]:
        return [] if self.subcommand == "pip" else packages_in(self._root() / "uv.lock")


def uv_command(command: Sequence[str]) -> Command | None:
    """Return the user's command, if a first pass may come before it."""
    words = inner_command(command)
    if tool_of(command[0]) == "uv" and runs_in_environment(command):
        words = list(command)  # until uv has built all, the program has not started
    else:
        request = install_request(command)
        is_elsewhere = request.target or request.prefix or builds_wheel(words)
        if (
            tool_of(words[0]) != "uv"
            or is_elsewhere
            or "--dry-run" in words
            or not is_installer(command)
        ):
            return None
    start = len(command) - len(words) + 1
    return Command(list(command[:start]), words[1:], os.getcwd(), {})


def running_command() -> Command | None:
    return Command(*json.loads(os.environ[UV_COMMAND])) if UV_COMMAND in os.environ else None


def _sync_without(own: list[str], locked: list[dict[str, Any]], names: list[str]) -> list[str]:
    """All that has no wheel is left out at once, since each pass could find only one more."""
    names += [str(package["name"]) for package in locked if not package.get("wheels")]
    own = [word for word in own if word not in ("--locked", "--frozen", "--inexact", "--exact")]
    return [*own, "--frozen", "--inexact", *(f"--no-install-package={name}" for name in names)]


def _without(arguments: list[str], names: set[str], folder: Path) -> list[str]:
    """Drop these packages, and folders and URLs, from the command and its requirements files."""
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
            lines = [line for line in listed.requirements if not _is_source(line, names)]
            kept += [option + str(_list(folder, lines)), *listed.index_options]
            if listed.constraints:
                kept.append(f"--constraint={_list(folder, listed.constraints)}")
        elif previous in ("-e", "--editable"):
            kept.pop()
        elif not (is_operand and _is_source(word, names)):
            kept.append(word)
    # uv refuses a command that is left with no requirement.
    return kept if len(kept) >= len(arguments) else [*kept, "-r", str(_list(folder, []))]


def _is_source(line: str, names: set[str]) -> bool:
    if requirement_name(line) in names:
        return True
    location = re.split(r";|\s--|#", line)[0].strip()
    return bool(re.search(r"^\.|[/\\]|\.tar\.gz$|\.zip$", location)) and ".whl" not in location


def _list(folder: Path, lines: list[str]) -> Path:
    path = folder / f"{os.urandom(8).hex()}.txt"
    path.write_bytes(encode("".join(f"{line}\n" for line in lines)))
    return path
