"""What kind of install the user's command is, where its words show that.

Any other install is recognised as it happens, by the hook and by the wrappers for make and CMake.
"""

from __future__ import annotations

import re
from typing import Sequence

from ninjafix.intercept.command_steps import (
    inner_command,
    is_inline_script,
    operands,
    option_value,
    steps,
    tool_of,
)
from ninjafix.system.wrappers import MAKE_TOOLS

MAKE = "make"
PACKAGE = "package"

# A second run would read nothing from it.
_PIPE = re.compile(r"(?:^|=|^-[rc])(?:-$|/dev/|/proc/)")
_SUBCOMMANDS = {
    "pip": ("install", "wheel"),
    "uv": ("install", "sync", "build", "add"),
    **dict.fromkeys(("poetry", "pdm", "pipenv"), ("install", "sync", "add", "build")),
    **dict.fromkeys(("conda", "mamba", "micromamba"), ("update", "create")),
}


def install_kind(command: Sequence[str]) -> str | None:
    """Return MAKE, PACKAGE for the install of a Python package, or None for anything else."""
    found = steps(command)
    if any(map(_installs_package, found)):
        return PACKAGE
    words = inner_command(command)
    # A script may also start a program, whose builds at import must stay as they would be alone.
    only_builds = is_inline_script(words) or not any(step[0].endswith(".py") for step in found)
    compiles = any(tool_of(step[0]) in (*MAKE_TOOLS, "nvcc") for step in found)
    return MAKE if compiles and only_builds else None


def _installs_package(words: Sequence[str]) -> bool:
    tool = tool_of(words[0])
    subcommands = set(operands(words)[:4]) & set(_SUBCOMMANDS.get(tool, ()))
    return tool in ("setup.py", "build") or bool(subcommands)


def is_installer(command: Sequence[str]) -> bool:
    """Whether the command only installs, and so may be repeated. A script could do anything."""
    words = inner_command(command)
    is_plain = tool_of(words[0]) in ("pip", "uv", "setup.py", "build")
    return is_plain and _installs_package(words) and not any(map(_PIPE.search, words))


def builds_wheel(step: Sequence[str]) -> bool:
    folder = option_value(step, "--directory", "--project")  # these may come first
    first = (tool_of(step[0]), *[word for word in operands(step) if word != folder][:1])
    if first[0] == "build" or "bdist_wheel" in step:
        return True
    return first in (("pip", "wheel"), ("uv", "build"), ("poetry", "build"), ("pdm", "build"))
