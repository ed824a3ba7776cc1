"""Installing torch before a package that needs it to be built, where one command brings both.

A first pass installs all the rest, so that the installer itself chooses torch. In pip the hook does
that. This file writes the first pass for uv.
"""

from __future__ import annotations

import json
import os
import re
from itertools import filterfalse
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

from ninjafix.intercept.command_steps import inner_command, runs_in_environment, tool_of
from ninjafix.intercept.install_kind import builds_wheel, is_installer
from ninjafix.intercept.install_options import install_request
from ninjafix.intercept.settings import RunOptions
from ninjafix.intercept.torch_pin import as_list_entry
from ninjafix.intercept.uv_environment import project_environment, project_root, working_folder
from ninjafix.intercept.uv_options import Word, options_of, words_of
from ninjafix.machine.python import Python
from ninjafix.packages.distribution import canonical_name, installed, requirement_name
from ninjafix.packages.install_request import InstallRequest, is_pylock, named_by
from ninjafix.packages.lock_files import packages_in
from ninjafix.packages.project import Project
from ninjafix.system.files import read_text
from ninjafix.system.text import encode

UV_COMMAND = "NINJAFIX_UV_COMMAND"  # as JSON: a `Command`, if it may be run again
_SUBCOMMANDS = ("pip", "sync", "add", "run")
_FROM_URL = re.compile(r"[\\/](git-v\d+|sdists-v\d+[\\/](url|path))[\\/]")  # in uv's cache
_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_PARTS = ("--extra", "--all-extras", "--group")  # of a project's dependencies
# `uv sync` has options of these names too, which mean something else there.
_OF_ADD = ("--extra", "--group", "--script")
_OF_RUN = ("--script",)
_SYNC = Word("", "sync", ["sync"])
_OF_REMOVING = ("--exact", "--allow-empty-requirements", "--no-allow-empty-requirements")


class Pass(NamedTuple):
    command: list[str]
    variables: dict[str, str]


class _Lists:
    """Writes requirements files. A URL's login stays in a variable, which uv fills in."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.variables: dict[str, str] = {}

    def write(self, lines: list[str], name: str = "{}.txt") -> Path:
        path = self.folder / name.format(os.urandom(8).hex())
        path.write_bytes(encode(_LOGIN.sub(self._hide, "".join(f"{line}\n" for line in lines))))
        return path

    def _hide(self, login: re.Match[str]) -> str:
        name = f"NINJAFIX_LOGIN_{len(self.variables)}"
        self.variables[name] = os.path.expandvars(login[0])
        return f"${{{name}}}"


class Waiting(NamedTuple):
    """A project that uv could not build for want of torch."""

    requirements: list[str]  # see `in_place_of`
    is_from_url: bool = False


def in_place_of(project: Project, options: RunOptions) -> list[str]:
    """Return the requirements that a first pass must have. Any of them may limit torch."""
    requirements = project.requirements
    if options.download and project.needs_torch:
        has_torch = "torch" in map(requirement_name, requirements)
        return requirements if has_torch else [*requirements, "torch"]
    return requirements


def waiting(project: Project, options: RunOptions) -> Waiting:
    return Waiting(in_place_of(project, options), bool(_FROM_URL.search(str(project.folder))))


class Command(NamedTuple):
    """A plain uv command that installs into an environment."""

    launcher: list[str]  # with uv itself
    arguments: list[str]
    folder: str
    left_out: dict[str, Waiting]  # by name

    @property
    def subcommand(self) -> str:
        return next((word for word in self.arguments if word in _SUBCOMMANDS), "")

    def as_variables(self) -> dict[str, str]:
        return {UV_COMMAND: json.dumps(self)}

    def must_wait(
        self, name: str, python: Python, caller: Sequence[str], is_isolated: bool
    ) -> bool:
        """Whether torch is still to come. `caller` is the uv that builds, where that is known."""
        is_own = caller[1 : len(self.arguments) + 1] == self.arguments
        # The program of `uv run` may be a setup.py or start a uv, and must not be run again.
        signs = (is_own, is_isolated)
        is_its_build = all(signs) if self.subcommand == "run" else any(signs)
        if name in self.left_out or not is_its_build:
            return False
        torch = next((each for each in installed(python.paths) if each.key == "torch"), None)
        if not (torch and python.torch_dir):
            return not python.torch_dir
        versions = [str(each["version"]) for each in self._locked() if each["name"] == "torch"]
        if versions and torch.version not in versions:
            return True
        return self._request().asks_for_another("torch", torch.version, python)

    def first_pass(self, scratch: Path) -> Pass:
        """The files that it needs are written in `scratch`."""
        request = self._request()
        self._leave_out_extensions(request)
        names = set(map(canonical_name, self.left_out))
        locked = self._locked()
        if any(each["name"] == "torch" for each in locked) and not request.names("torch"):
            own = [each for word in self._for_sync() for each in word.typed]
            return Pass([*self.launcher, "sync", *_sync_without(own, locked, sorted(names))], {})
        lists = _Lists(scratch)
        if request.pylocks:
            typed = (each for word in self._for_install() for each in _only_wheels(word, lists))
            return Pass([*self.launcher, *typed], lists.variables)
        if self.subcommand == "pip":
            arguments = _without(self._for_install(), self._is_left_out, lists)
            if {"--no-deps", "--require-hashes"}.isdisjoint(arguments):
                lines = (line for each in self.left_out.values() for line in each.requirements)
                arguments += filterfalse(self._is_left_out, lines)
        else:
            arguments = self._as_pip_install(request)
        # An override whose marker is never true is uv's way to drop a requirement.
        overrides = lists.write([f"{name}; python_version < '0'" for name in self.left_out])
        if any(word.option == "--overrides" for word in self._words()):  # it hides the variable
            return Pass([*self.launcher, *arguments, f"--overrides={overrides}"], lists.variables)
        files = [*os.environ.get("UV_OVERRIDE", "").split(), as_list_entry(overrides)]
        return Pass(
            [*self.launcher, *arguments], {**lists.variables, "UV_OVERRIDE": " ".join(files)}
        )

    def _leave_out_extensions(self, request: InstallRequest) -> None:
        """Each pass could find only one more of the folders that must wait."""
        for project in filter(None, map(self._project_of, request.requirements)):
            if project.builds_with_torch and project.name != "torch":
                self.left_out.setdefault(project.name, Waiting(project.requirements))

    def _is_left_out(self, line: str) -> bool:
        """All else stays, or the index's namesake would be installed in the place of a fork."""
        project = self._project_of(line)
        name = canonical_name(project.name) if project else named_by(line)
        if name in map(canonical_name, self.left_out):
            return True
        is_unnamed = re.match(r"[^@\s]*([/\\]|\.tar\.gz|\.zip)", line) and not (project or name)
        return bool(is_unnamed) and any(each.is_from_url for each in self.left_out.values())

    def _project_of(self, line: str) -> Project | None:
        """Return the folder that a requirement names, such as `./ops[gpu]` or `file:///ops`."""
        location = re.sub(r"^(\S+ *@ *)?file://|\[.*|;.*|#.*|\s--.*", "", line).strip()
        folder = self._base / location
        is_folder = re.search(r"^\.|[/\\]", location) and os.path.isdir(folder)
        return Project(folder.resolve()) if is_folder else None

    def _words(self) -> list[Word]:
        """Those of `uv run` end where its program starts."""
        subcommand = [self.subcommand]
        if self.subcommand == "pip":
            subcommand.append("sync" if "sync" in self.arguments else "install")
        words = list(words_of(self.arguments, options_of(self.launcher[-1], *subcommand)))
        operands = [number for number, word in enumerate(words) if not word.option]
        return words[: operands[1]] if self.subcommand == "run" and operands[1:] else words

    def _for_install(self) -> list[Word]:
        """The requirements files get whole paths, since uv may work in another folder."""
        return [
            word._replace(value=str(self._base / word.value))
            if word.option == "--requirements"
            else word
            for word in _removing_nothing(self._words())
        ]

    def _for_sync(self) -> list[Word]:
        """Return the options with which `uv sync` fills the same environment in the same way."""
        known = options_of(self.launcher[-1], "sync")
        options = [word for word in self._words() if word.option]
        if self.subcommand == "sync":
            return options
        others = _OF_ADD if self.subcommand == "add" else _OF_RUN
        return [word for word in options if word.option in known and word.option not in others]

    def _as_pip_install(self, request: InstallRequest) -> list[str]:
        """With no lock, only `uv pip` can leave a package out."""
        root = self._root()
        environment = project_environment(self._own_command(), os.environ, Path(self.folder))
        chosen = (word for word in self._for_sync() if word.option in _PARTS)
        named = (word.value for word in self._words() if not word.option)
        return [
            *("pip", "install", "--project", str(root), "--python", str(environment)),
            *("-r", str(root / "pyproject.toml"), *request.index_options),
            *(each for word in chosen for each in word.typed),
            *(line for line in named if requirement_name(line).startswith("torch")),
        ]

    def _own_command(self) -> list[str]:
        return [each for word in self._words() for each in word.typed]

    def _request(self) -> InstallRequest:
        return InstallRequest(
            [] if self.subcommand == "run" else self.arguments, folder=str(self._base)
        )

    @property
    def _base(self) -> Path:
        return working_folder(self._own_command(), os.environ, Path(self.folder))

    def _root(self) -> Path:
        return project_root(self._own_command(), os.environ, Path(self.folder))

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


def _removing_nothing(words: list[Word]) -> list[Word]:
    """Return a `uv pip` command that only installs, since a later build may fail."""
    kept = [word for word in words if word.option not in _OF_REMOVING]
    if _SYNC not in kept:
        return kept
    at = kept.index(_SYNC)
    install = [Word("", "install", ["install"]), Word("--no-deps", "", ["--no-deps"])]
    rest = (
        word if word.option else Word("--requirements", word.value, ["-r", word.value])
        for word in kept[at + 1 :]
        if word.option != "--"
    )
    return [*kept[:at], *install, *rest]


def _only_wheels(word: Word, lists: _Lists) -> list[str]:
    """Put a copy in the place of a pylock.toml, with only the wheels that are downloaded."""
    if not is_pylock(word.value):
        return word.typed
    start, *entries = re.split(r"(?m)^(?=\[\[packages\]\])", read_text(word.value))
    kept = [each for each in entries if re.search(r"""\burl *= *['"][^'"]*\.whl""", each)]
    copy = lists.write([start, *kept], "pylock.{}.toml")
    return ["-r", str(copy)]


def _without(words: list[Word], is_left_out: Callable[[str], bool], lists: _Lists) -> list[str]:
    """Drop requirements from the command and its requirements files."""
    kept: list[str] = []
    for option, value, typed in words:
        if option == "--requirements" and os.path.isfile(value) and not value.endswith(".toml"):
            kept += [option, str(_list_without(value, is_left_out, lists))]
        elif option in ("", "--editable") and is_left_out(value):
            kept += ["-r", str(lists.write([]))]  # uv refuses a command with no requirement
        else:
            kept += typed
    return kept


def _list_without(file: str, is_left_out: Callable[[str], bool], lists: _Lists) -> Path:
    listed = InstallRequest(["-r", file], expand=str)  # its variables may hold passwords
    lines = [line for line in listed.requirements if not is_left_out(line)]
    lines = [f"-e {line}" if line in listed.editables else line for line in lines]
    options = re.sub(" (?=--)", "\n", " ".join(listed.index_options)).splitlines()
    if listed.constraints:
        options.append(f"--constraint {as_list_entry(lists.write(listed.constraints))}")
    return lists.write([*options, *lines])
