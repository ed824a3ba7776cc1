"""What the user's command asks of its installer."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterable, Sequence

from ninjafix.intercept.command_steps import (
    inner_command,
    option_value,
    steps,
    tool_of,
)
from ninjafix.intercept.install_kind import PACKAGE, builds_wheel, install_kind, is_installer
from ninjafix.intercept.settings import RunOptions, WheelOptions
from ninjafix.intercept.uv_environment import working_folder
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.installer_settings import is_true
from ninjafix.system import result_cache

_ATTACHED = re.compile(r"^(-[wod])(?=[^=])")  # a short option with its value


def options_for(
    command: Sequence[str], install: bool, download: bool, prebuild: bool, wheels: WheelOptions
) -> RunOptions:
    program = inner_command(command)[0]
    request = install_request(command)
    wheels = wheels._replace(
        has_hashes=request.has_hashes,
        started_in=os.getcwd(),
        output_folder=_folder_of_pip_wheel(command),
    )
    return RunOptions(
        install=PACKAGE if install else install_kind(command),
        download=download,
        builds_wheel=any(map(builds_wheel, steps(command))),
        index_options=request.index_options,
        uv=program if tool_of(program) == "uv" else None,
        watches=True,
        isolates=bool(no_isolation_flag(command)),
        prebuild=prebuild,
        wheels=wheels,
    )


def _folder_of_pip_wheel(command: Sequence[str]) -> str:
    words = inner_command(command)
    if tool_of(words[0]) != "pip" or not builds_wheel(words):
        return ""
    named = option_value(_spaced(words), "--wheel-dir", "-w")
    return os.path.abspath(named or os.environ.get("PIP_WHEEL_DIR", os.curdir))


def _spaced(words: Sequence[str]) -> list[str]:
    return [part for word in words for part in _ATTACHED.split(word) if part]


def install_request(command: Sequence[str]) -> InstallRequest:
    """Return what pip or uv is asked for. A launcher's own options are not the installer's."""
    program, *arguments = inner_command(command)
    if tool_of(program) == "uv":
        return InstallRequest(arguments, folder=str(working_folder(arguments, os.environ, Path())))
    return InstallRequest(arguments if tool_of(program) == "pip" else [])


def cache_variables(request: InstallRequest, temporary: str) -> dict[str, str]:
    """Where the user wants no cache, results are kept only until the command ends."""
    is_off = os.environ.get("PIP_NO_CACHE_DIR") or is_true(os.environ.get("UV_NO_CACHE"))
    if request.forbids_cache or is_off:
        return {result_cache.FOLDER: os.path.join(temporary, "results")}
    return {}


def uv_installs(command: Sequence[str]) -> list[InstallRequest]:
    """`uv sync` and `uv add` are left out: they follow the user's own lock file."""
    found = (step for step in steps(command) if tool_of(step[0]) == "uv")
    return [install_request(step) for step in found if {"pip", "install"} <= set(step)]


def wheel_folders(command: Sequence[str], projects: Iterable[str]) -> list[str]:
    """Return the folders that may get a wheel. Each tool has its own options, so all count."""
    words = (word for step in steps(command) for word in _spaced(step))
    names = [os.curdir, "dist", *(re.sub(r"^-[\w-]+=", "", word) for word in words)]
    paths = (os.path.join(start, name) for start in (os.curdir, *projects) for name in names)
    return list(filter(os.path.isdir, paths))


def no_isolation_flag(command: Sequence[str]) -> str | None:
    """Return the missing flag that would let this installer's builds see the installed torch."""
    flags = {"pip": "--no-build-isolation", "uv": "--no-build-isolation", "build": "--no-isolation"}
    flag = flags.get(tool_of(inner_command(command)[0])) if is_installer(command) else None
    return None if flag in command else flag
