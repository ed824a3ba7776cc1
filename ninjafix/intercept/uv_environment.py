"""Which environment a uv command installs into."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Mapping, Sequence

from ninjafix.intercept.command_steps import operands, option_value, steps, tool_of
from ninjafix.system.files import read_or_empty


def project_root(command: Sequence[str], folder: Path) -> Path:
    """Return the folder with the lock file, or else with pyproject.toml, or else `folder`."""
    for option in ("--directory", "--project"):
        named = folder / (option_value(command, option) or "")
        folder = named if named.is_dir() else folder
    for name in ("uv.lock", "pyproject.toml"):
        for each in (folder, *folder.parents):
            if (each / name).is_file():
                return each
    return folder


def environment_of(
    command: Sequence[str], variables: Mapping[str, str], folder: Path
) -> str | None:
    """Return it if it exists, as a folder or a Python. None also stands for the Python on PATH."""
    is_pip = "pip" in operands(command)[:2]
    named = option_value(command, "--python", "-p") or variables.get("UV_PYTHON")
    if is_pip and named and (folder / named).exists():
        return str(folder / named)
    if "--system" in command or (is_pip and variables.get("UV_SYSTEM_PYTHON")):
        return None
    if "VIRTUAL_ENV" in variables and (is_pip or "--active" in command):
        return variables["VIRTUAL_ENV"]
    if is_pip and variables.get("CONDA_DEFAULT_ENV", "base") != "base":
        return variables.get("CONDA_PREFIX")
    own = project_root(command, folder) / variables.get("UV_PROJECT_ENVIRONMENT", ".venv")
    nearby = [each / ".venv" for each in (folder, *folder.parents)] if is_pip else [own]
    return next((str(each) for each in nearby if (each / "pyvenv.cfg").is_file()), None)


def command_of_process(pid: str) -> list[str]:
    """Return the command of a uv that is running, where the system shows it."""
    command = _words(f"/proc/{pid}/cmdline")
    return command if command and tool_of(command[0]) == "uv" else []


def environment_of_process(pid: str) -> str | None:
    command = command_of_process(pid)
    variables = dict(pair.split("=", 1) for pair in _words(f"/proc/{pid}/environ") if "=" in pair)
    folder = Path(os.path.realpath(f"/proc/{pid}/cwd"))
    return environment_of(command, variables, folder) if command else None


def environments_of(command: Sequence[str]) -> set[str]:
    """Return those of each uv in the user's command that exist by now."""
    calls = [words for words in (command, *steps(command)) if tool_of(words[0]) == "uv"]
    return set(filter(None, (environment_of(words, os.environ, Path.cwd()) for words in calls)))


def _words(file: str) -> list[str]:
    return os.fsdecode(read_or_empty(file)).split("\0")[:-1]
