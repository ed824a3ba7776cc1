"""Which Python the user's command uses."""

from __future__ import annotations

import os
import re
from itertools import dropwhile
from pathlib import Path
from typing import Sequence

from ninjafix.intercept.command_steps import (
    KNOWN_TOOLS,
    LAUNCHERS,
    program_of,
    tool_of,
)
from ninjafix.intercept.uv_environment import environment_of
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import which

_PYTHON = re.compile(r"python(?!2)[\d.]*")
_PYTHON_TOOLS = re.compile(r"pip[\d.]*|torchrun|pytest|ipython|jupyter.*|deepspeed|accelerate")


def python_of(command: Sequence[str]) -> str | None:
    """Return the Python that the command uses, if its path shows it, as `/env/bin/pip` does."""
    if tool_of(command[0]) in LAUNCHERS:
        rest = list(dropwhile(lambda word: tool_of(word) not in KNOWN_TOOLS, command[1:]))
        return python_of(rest) if rest else None
    program = which(command[0]) or ""
    name = program_of(program)
    if _PYTHON.fullmatch(name):
        return program
    if name == "uv":
        return environment_of(command, os.environ, Path.cwd())
    names = ("python", "../python" if WINDOWS else "python3")  # pip.exe is in Scripts
    beside = (which(os.path.join(os.path.dirname(program), python)) for python in names)
    return next(filter(None, beside), None) if _PYTHON_TOOLS.fullmatch(name) else None


def bypass_shim(command: Sequence[str], python: str) -> list[str]:
    """Replace a pyenv shim with the real program. The shim would put another ninja before ours."""
    directory, name = os.path.split(which(command[0]) or "")
    real = python if _PYTHON.fullmatch(name) else os.path.join(os.path.dirname(python), name)
    is_shim = os.path.basename(directory) == "shims" and os.path.isfile(real)
    return [real if is_shim else command[0], *command[1:]]
