"""Which environment a uv command installs into."""

from __future__ import annotations

import contextlib
import os
from fnmatch import fnmatch
from pathlib import Path
from typing import Mapping, Sequence

from ninjafix.intercept.command_steps import operands, option_value, steps, tool_of
from ninjafix.packages.installer_settings import is_true
from ninjafix.system.files import read_or_empty, read_text
from ninjafix.system.text import parse_toml


def working_folder(command: Sequence[str], variables: Mapping[str, str], folder: Path) -> Path:
    """Return the folder from which uv reads relative paths."""
    return _moved(folder, option_value(command, "--directory") or variables.get("UV_WORKING_DIR"))


def _moved(folder: Path, name: str | None) -> Path:
    named = folder / (name or "")
    return Path(os.path.normpath(named)) if named.is_dir() else folder


def project_root(command: Sequence[str], variables: Mapping[str, str], folder: Path) -> Path:
    """Return the nearest project, or the workspace that it is a member of, or else `folder`."""
    folder = working_folder(command, variables, folder)
    folder = _moved(folder, option_value(command, "--project") or variables.get("UV_PROJECT"))
    projects = [each for each in (folder, *folder.parents) if (each / "pyproject.toml").is_file()]
    workspaces = (each for each in projects[1:] if _has_member(each, projects[0]))
    return next(workspaces, projects[0] if projects else folder)


def _has_member(workspace: Path, project: Path) -> bool:
    with contextlib.suppress(ValueError, KeyError, TypeError):  # uv reports a damaged file
        table = parse_toml(read_text(workspace / "pyproject.toml"))["tool"]["uv"]["workspace"]
        name = project.relative_to(workspace).as_posix()

        def is_in(key: str) -> bool:
            return any(fnmatch(name, os.path.normpath(each)) for each in table.get(key, []))

        return is_in("members") and not is_in("exclude")
    return False


def project_environment(command: Sequence[str], variables: Mapping[str, str], folder: Path) -> Path:
    """Return that of `uv sync`, `add` or `run`, which need not exist yet."""
    if "VIRTUAL_ENV" in variables and "--active" in command:
        return Path(variables["VIRTUAL_ENV"])
    name = variables.get("UV_PROJECT_ENVIRONMENT", ".venv")
    return project_root(command, variables, folder) / name


def environment_of(
    command: Sequence[str], variables: Mapping[str, str], folder: Path
) -> str | None:
    """Return it if it exists, as a folder or a Python. None also stands for the Python on PATH."""
    is_pip = "pip" in operands(command)[:2]
    named = option_value(command, "--python", "-p") or variables.get("UV_PYTHON")
    base = working_folder(command, variables, folder)
    if is_pip and named and (base / named).exists():
        return str(base / named)
    is_system = any(is_true(variables.get(f"UV_{each}SYSTEM_PYTHON")) for each in ("", "PIP_"))
    if "--system" in command or (is_pip and is_system):
        return None
    if is_pip and "VIRTUAL_ENV" in variables:
        return variables["VIRTUAL_ENV"]
    if is_pip and variables.get("CONDA_DEFAULT_ENV", "base") != "base":
        return variables.get("CONDA_PREFIX")
    own = project_environment(command, variables, folder)
    nearby = [each / ".venv" for each in (base, *base.parents)] if is_pip else [own]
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
