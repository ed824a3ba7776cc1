"""Recognising what kind of command the user runs, and which Python it uses."""

from __future__ import annotations

import os
import re
from itertools import dropwhile
from typing import Sequence

from ninjafix.command.flags import program_name
from ninjafix.intercept.settings import RunOptions
from ninjafix.packages.install_request import InstallRequest
from ninjafix.system.files import read_text
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import which

MAKE, PACKAGE = "make", "package"

_LAUNCHERS = ("env", "time", "nice", "nohup", "sudo", "srun", "exec", "stdbuf", "timeout", "setsid")
_ENVIRONMENT_TOOLS = (
    "uv",
    "conda",
    "mamba",
    "micromamba",
    "poetry",
    "pdm",
    "pixi",
    "hatch",
    "pipenv",
)
_SHELLS = ("sh", "bash", "dash", "zsh")
_SUBCOMMANDS = {
    "pip": ("install", "wheel"),
    "uv": ("install", "sync", "build", "add"),
    **dict.fromkeys(("poetry", "pdm"), ("install", "add", "build")),
    **dict.fromkeys(("conda", "mamba", "micromamba"), ("update", "create")),
}
_KNOWN = {
    *_LAUNCHERS,
    *_ENVIRONMENT_TOOLS,
    *_SHELLS,
    *_SUBCOMMANDS,
    "python",
    "make",
    "gmake",
    "cmake",
}
_SUDO_VALUED = re.compile(
    r"-[A-Za-z]*[ughpCDRTUrt]|--(user|group|host|prompt|chdir|chroot|role|type)"
)
_ATTACHED = re.compile(r"^(-[wod])(?=[^=])")  # a short option with its value
_PYTHON = re.compile(r"python[\d.]*")
_PYTHON_TOOLS = re.compile(r"pip[\d.]*|torchrun|pytest|ipython|jupyter.*|deepspeed|accelerate")


def _program(path: str) -> str:
    return program_name(path) if WINDOWS else os.path.basename(path)


def _name(word: str) -> str:
    return re.sub(r"[\d.]+$", "", _program(word))


def _operands(words: Sequence[str]) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-")]


def _runs_in_environment(words: Sequence[str]) -> bool:
    return _name(words[0]) in _ENVIRONMENT_TOOLS and "run" in _operands(words)[:2]


def inner_command(command: Sequence[str]) -> list[str]:
    """Return the command without launchers such as `srun` or `uv run`, and without `python -m`."""
    words = list(dropwhile(lambda word: re.match(r"\w+=", word), command))
    if words and (_name(words[0]) in _LAUNCHERS or _runs_in_environment(words)):
        return inner_command(
            list(dropwhile(lambda w: _name(w) not in _KNOWN and not w.endswith(".py"), words[1:]))
        )
    if words and _name(words[0]) == "python":
        module = re.match(r"(?:-[A-Za-ln-z]+\0)*-m\0?(.+)", "\0".join(words[1:]), re.S)
        return (
            module[1].split("\0") if module else list(dropwhile(lambda w: w[:1] == "-", words[1:]))
        )
    return words


def steps(command: Sequence[str]) -> list[list[str]]:
    """Return the inner command, or for a shell script each of its own."""
    words = inner_command(command) or [""]
    name = _name(words[0])
    if name not in _SHELLS and not name.endswith(".sh"):
        return [words]
    script = (_operands(words) if name in _SHELLS else words)[:1]
    text = "".join(script if _is_inline(words) else map(read_text, script)).replace("\\\n", " ")
    parts = (part.split() for part in re.split(r"[;&|\n()]+|\b(?:then|do|else)\b", text))
    own = (part for part in parts if part and (_is_inline(words) or not part[-1].endswith(".sh")))
    return [step for part in own for step in steps([word.strip("'\"") for word in part])]


def _is_inline(words: Sequence[str]) -> bool:
    return _name(words[0]) in _SHELLS and any(re.fullmatch(r"-\w*c\w*", w) for w in words[1:3])


def install_kind(command: Sequence[str]) -> str | None:
    """Return MAKE, PACKAGE for the install of a Python package, or None for anything else."""
    words, found = inner_command(command) or [""], steps(command)
    if any(map(_installs_package, found)):
        return PACKAGE
    is_direct = found == [words] or _is_inline(words)
    makes = any(_name(step[0]) in ("make", "gmake", "cmake") for step in found)
    return MAKE if makes and is_direct else None


def _installs_package(words: Sequence[str]) -> bool:
    name = _name(words[0])
    subcommands = set(_operands(words)[:4]) & set(_SUBCOMMANDS.get(name, ()))
    return name in ("setup.py", "build") or bool(subcommands)


def _builds_wheel(words: Sequence[str]) -> bool:
    first = (_name(words[0]), *_operands(words)[:1])
    if first[0] == "build" or "bdist_wheel" in words:
        return True
    return first in (("pip", "wheel"), ("uv", "build"), ("poetry", "build"), ("pdm", "build"))


def wheel_folders(command: Sequence[str]) -> list[str]:
    """Return the folders in which the command's tools may leave a wheel."""
    options = ("--wheel-dir", "-w", "--out-?dir", "-o", "--dist-dir", "-d")
    spaced = ([w for word in step for w in _ATTACHED.split(word) if w] for step in steps(command))
    return [os.curdir, "dist", *filter(None, (option_value(step, *options) for step in spaced))]


def install_request(command: Sequence[str]) -> InstallRequest:
    """Return what pip or uv is asked for. A launcher's own options are not the installer's."""
    words = inner_command(command) or [""]
    return InstallRequest(words[1:] if _name(words[0]) in ("pip", "uv") else [])


def uv_installs(command: Sequence[str]) -> list[InstallRequest]:
    """`uv sync` and `uv add` are left out: they follow the user's own lock file."""
    found = (step for step in steps(command) if _name(step[0]) == "uv")
    return [install_request(step) for step in found if {"pip", "install"} <= set(step)]


def is_installer(command: Sequence[str]) -> bool:
    """Whether the command only installs, and so may be repeated. A script could do anything."""
    words = inner_command(command)
    is_known = words and _name(words[0]) in ("pip", "uv", "setup.py", "build")
    return bool(is_known) and install_kind(command) == PACKAGE


def options_for(command: Sequence[str], install: bool, download: bool) -> RunOptions:
    words = inner_command(command) or [""]
    return RunOptions(
        install=install_kind(command) or (PACKAGE if install else None),
        download=download,
        builds_wheel=any(map(_builds_wheel, steps(command))),
        index_options=install_request(command).index_options,
        uv=words[0] if _name(words[0]) == "uv" else None,
        has_launcher=any(_runs_in_environment(command[n:]) for n in range(len(command))),
    )


def option_value(command: Sequence[str], *names: str) -> str | None:
    found = re.search(rf"\0(?:{'|'.join(names)})[=\0]([^\0]+)", "\0".join(["", *command]))
    return found[1] if found else None


def no_isolation_flag(command: Sequence[str]) -> str | None:
    """Return the missing flag that would let this installer's builds see the installed torch."""
    flags = {"pip": "--no-build-isolation", "uv": "--no-build-isolation", "build": "--no-isolation"}
    flag = flags.get(_name(inner_command(command)[0])) if is_installer(command) else None
    return None if flag in command else flag


def split_at_sudo(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return sudo with its options, and the command that it runs. Without sudo, the first is []."""
    at = 1 if _name(command[0]) == "sudo" else 0
    while 0 < at < len(command) and (command[at].startswith("-") or re.match(r"\w+=", command[at])):
        at += 2 if _SUDO_VALUED.fullmatch(command[at]) else 1
    return list(command[:at]), list(command[at:])


def python_of(command: Sequence[str]) -> str | None:
    """Return the Python that the command uses, if its path shows it, as `/env/bin/pip` does."""
    if _name(command[0]) in _LAUNCHERS:
        rest = list(dropwhile(lambda word: _name(word) not in _KNOWN, command[1:]))
        return python_of(rest) if rest else None
    program = which(command[0]) or ""
    directory, name = os.path.dirname(program), _program(program)
    if _PYTHON.fullmatch(name):
        return program
    if name == "uv":
        named, project = (
            option_value(command, "--python", "-p"),
            os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv"),
        )
        uses_active = "VIRTUAL_ENV" in os.environ and (
            "pip" in command[:3] or "--active" in command
        )
        if named and os.path.exists(named):
            return named
        return project if not uses_active and os.path.isfile(f"{project}/pyvenv.cfg") else None
    names = ("python", "../python" if WINDOWS else "python3")  # pip.exe is in Scripts
    beside = (which(os.path.join(directory, python)) for python in names)
    return next(filter(None, beside), None) if _PYTHON_TOOLS.fullmatch(name) else None


def bypass_shim(command: Sequence[str], python: str) -> list[str]:
    """Replace a pyenv shim with the real program. The shim would put another ninja before ours."""
    directory, name = os.path.split(which(command[0]) or "")
    real = python if _PYTHON.fullmatch(name) else os.path.join(os.path.dirname(python), name)
    is_shim = os.path.basename(directory) == "shims" and os.path.isfile(real)
    return [real if is_shim else command[0], *command[1:]]
