"""Which environment a uv command installs into."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Mapping, Sequence

from ninjafix.intercept.command_steps import operands, option_value, tool_of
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


def environment_of_process(pid: str) -> str | None:
    """Return the same for a uv that is running, where the system shows its command."""
    command, pairs = (_words(f"/proc/{pid}/{name}") for name in ("cmdline", "environ"))
    if not (command and tool_of(command[0]) == "uv"):
        return None
    variables = dict(pair.split("=", 1) for pair in pairs if "=" in pair)
    return environment_of(command, variables, Path(os.path.realpath(f"/proc/{pid}/cwd")))


def _words(file: str) -> list[str]:
    return os.fsdecode(read_or_empty(file)).split("\0")[:-1]
