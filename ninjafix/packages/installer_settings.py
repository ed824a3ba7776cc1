"""The settings that pip or uv takes from its files and variables, each as text."""

from __future__ import annotations

import ast
import contextlib
import os
import re
from pathlib import Path
from typing import Any, Sequence

from ninjafix.model.host import Argv, Installers
from ninjafix.system.files import read_text, user_dir
from ninjafix.system.process import run_program
from ninjafix.system.text import parse_toml
from ninjafix.system.wrappers import BYPASS

PLAIN_OUTPUT = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "PIP_QUIET": "0",
    "UV_NO_WRAP": "1",
}
# Like `-m pip`, but no file in the current folder can hide one of its modules.
_RUN_PIP = (
    "import runpy, sys; sys.path[:] = filter(None, sys.path); "
    "runpy.run_module('pip', run_name='__main__', alter_sys=True)"
)


def is_true(setting: str | None) -> bool:
    return str(setting).lower() in ("1", "y", "yes", "t", "true", "on")


def pip_command(using: Installers) -> Argv:
    return using.pip_command if using.pip else (using.python, "-c", _RUN_PIP)


def pip_settings(using: Installers) -> dict[str, str]:
    """Return those of `pip install`."""

    def ask(*question: str) -> str:
        env = {**os.environ, BYPASS: "1", **PLAIN_OUTPUT}
        return run_program([*pip_command(using), "config", *question], 120, env=env).text

    text = ask("list")
    settings = {}
    for section in ("global", "install", ":env:"):
        listed = re.findall(rf"^{section}\.([\w-]+)=(['\"].*)", text, re.M)
        for name in dict(listed):
            values = {ast.literal_eval(value) for each, value in listed if each == name}
            # Since 25.2 it lists each file's value, and not in the order in which they count.
            is_clear = len(values) == 1
            settings[name] = values.pop() if is_clear else ask("get", f"{section}.{name}").strip()
    return {name: value for name, value in settings.items() if value}


def uv_settings(options: Sequence[str] = (), folder: Path = Path()) -> dict[str, str]:
    """`options` are those of a command that was started in `folder`."""
    values: dict[str, list[Any]] = {}
    for table in _uv_tables(options, folder.absolute()):
        for name, value in {**table, **table.get("pip", {})}.items():
            values[name] = [*values.get(name, []), *value] if isinstance(value, list) else [value]
    settings = {name: " ".join(map(str, each)) for name, each in values.items()}
    for name, value in os.environ.items():
        if name.startswith("UV_") and value:
            settings[name[3:].lower().replace("_", "-")] = value
    return settings


def _uv_tables(options: Sequence[str], folder: Path) -> list[dict[str, Any]]:
    """The nearest comes last."""
    named = dict(zip(options, options[1:])).get("--config-file") or os.environ.get("UV_CONFIG_FILE")
    folders = [Path("/etc/uv"), user_dir("config").with_name("uv")]
    folders += reversed([folder, *folder.parents])
    files = [each / name for each in folders for name in ("pyproject.toml", "uv.toml")]
    if "--no-config" in options or is_true(os.environ.get("UV_NO_CONFIG")):
        files = []
    tables = []
    for file in [folder / named] if named else files:
        with contextlib.suppress(ValueError):  # uv reports that
            table = parse_toml(read_text(file))
            is_project = file.name == "pyproject.toml"
            tables.append(table.get("tool", {}).get("uv", {}) if is_project else table)
    return tables
