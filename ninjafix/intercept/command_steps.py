"""Unwraps the user's command: the steps that its launchers and shell scripts really run."""

from __future__ import annotations

import os
import re
from itertools import dropwhile
from typing import Sequence

from ninjafix.command.flags import program_name
from ninjafix.system.files import read_text
from ninjafix.system.platform import WINDOWS
from ninjafix.system.wrappers import MAKE_TOOLS

LAUNCHERS = ("env", "time", "nice", "nohup", "sudo", "srun", "exec", "stdbuf", "timeout", "setsid")
_CONDAS = ("conda", "mamba", "micromamba")
_ENVIRONMENT_TOOLS = (*_CONDAS, "uv", "poetry", "pdm", "pixi", "hatch", "pipenv")
_SHELLS = ("sh", "bash", "dash", "zsh")
# A launcher's own options end at one of these.
KNOWN_TOOLS = {*LAUNCHERS, *MAKE_TOOLS, *_ENVIRONMENT_TOOLS, *_SHELLS, "pip", "python"}
_SUDO_VALUED = re.compile(
    r"-[A-Za-z]*[ughpCDRTUrt]|--(user|group|host|prompt|chdir|chroot|role|type)"
)


def program_of(path: str) -> str:
    return program_name(path) if WINDOWS else os.path.basename(path)


def tool_of(path: str) -> str:
    """Return `pip` for `/env/bin/pip3.11`."""
    return re.sub(r"[\d.]+$|^pyproject-(?=build$)", "", program_of(path))


def operands(words: Sequence[str]) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-")]


def option_value(command: Sequence[str], *names: str) -> str | None:
    found = re.search(rf"\0(?:{'|'.join(names)})[=\0]([^\0]+)", "\0".join(["", *command]))
    return found[1] if found else None


def runs_in_environment(words: Sequence[str]) -> bool:
    return tool_of(words[0]) in _ENVIRONMENT_TOOLS and "run" in operands(words)[:2]


def is_inline_script(words: Sequence[str]) -> bool:
    return tool_of(words[0]) in _SHELLS and any(re.fullmatch(r"-\w*c\w*", w) for w in words[1:3])


def inner_command(command: Sequence[str]) -> list[str]:
    """Return the command without launchers such as `srun` or `uv run`, and without `python -m`.

    If nothing is left, return one empty word.
    """
    words = list(dropwhile(lambda word: re.match(r"\w+=", word), command)) or [""]
    tool = tool_of(words[0])
    rest = words[1:]
    if tool in LAUNCHERS or runs_in_environment(words):
        inner = dropwhile(lambda w: tool_of(w) not in KNOWN_TOOLS and not w.endswith(".py"), rest)
        return inner_command(list(inner))
    if tool not in ("python", "py"):
        return words
    while rest[:1] in (["-W"], ["-X"]):
        rest = rest[2:]
    module = re.match(r"(?:-[A-Za-ln-z\d.]+\0)*-m\0?(.+)", "\0".join(rest), re.S)
    if module:
        return module[1].split("\0")
    return list(dropwhile(lambda word: word.startswith("-"), rest)) or [""]


def steps(command: Sequence[str]) -> list[list[str]]:
    """Return the inner command, or for a shell script each of its own."""
    words = inner_command(command)
    tool = tool_of(words[0])
    if tool not in _SHELLS and not tool.endswith(".sh"):
        return [words]
    is_inline = is_inline_script(words)
    script = (operands(words) if tool in _SHELLS else words)[:1]
    text = "".join(script if is_inline else map(read_text, script)).replace("\\\n", " ")
    parts = (part.split() for part in re.split(r"[;&|\n()]+|\b(?:then|do|else)\b", text))
    own = (part for part in parts if part and (is_inline or not part[-1].endswith(".sh")))
    return [step for part in own for step in steps([word.strip("'\"") for word in part])]


def split_at_sudo(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return sudo with its options, and the command that it runs. Without sudo, the first is []."""
    at = 1 if tool_of(command[0]) == "sudo" else 0
    while 0 < at < len(command) and re.match(r"-|\w+=", command[at]):
        at += 2 if _SUDO_VALUED.fullmatch(command[at]) else 1
    return list(command[:at]), list(command[at:])
