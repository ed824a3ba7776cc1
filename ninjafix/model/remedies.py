"""What to do about a finding, as intent. `model.advice` makes a command of it for a host."""

from __future__ import annotations

from dataclasses import dataclass

from ninjafix.model.host import Argv
from ninjafix.model.policy import Policy


class Raw(str):
    """A word of a command that is shell syntax, such as `~/x` or `|`, and so is not quoted."""


@dataclass(frozen=True)
class Remedy:
    description: str


class Automatic(Remedy):
    """One that ninjafix carries out itself."""


@dataclass(frozen=True)
class EditCommands(Automatic):
    policy: Policy


@dataclass(frozen=True)
class Rebuild(Automatic):
    clean: bool = False  # delete the old outputs first


class ClearLock(Automatic):
    pass


@dataclass(frozen=True)
class LimitJobs(Automatic):
    jobs: int


@dataclass(frozen=True)
class ReplacePackage(Automatic):
    """Build it again from where it came, or take a release that fits."""

    name: str = ""  # by default, each that is broken


@dataclass(frozen=True)
class SupplyRequirement(Automatic):
    """Install a build requirement into a temporary folder, for one run of an installer."""

    requirement: str


@dataclass(frozen=True)
class DisableIsolation(Automatic):
    flag: str  # the installer's own


@dataclass(frozen=True)
class InstallToolchain(Automatic):
    """Install packages from conda-forge into a private folder."""

    what: str
    choices: tuple[tuple[str, Argv], ...]  # (folder name, packages); the first that exists is taken


@dataclass(frozen=True)
class Manual(Remedy):
    """A step that the user must take, perhaps with a command of another program."""

    command: Argv = ()
    shell: str = ""  # if the command works in only one


@dataclass(frozen=True)
class RunAgain(Remedy):
    """The user takes a step, and then starts the same work again."""

    arguments: Argv = ()  # to add to the command


@dataclass(frozen=True)
class Retry(Remedy):
    """Let ninjafix take the work on, with these options."""

    download: bool = False
    gpu: bool = False
    install: bool = False
    from_start: bool = False  # the failure comes before there is a manifest to fix


@dataclass(frozen=True)
class SetVariable(Remedy):
    """For the user's command if that is known, and otherwise for the shell."""

    name: str
    value: str
    append: bool = False  # add the value to a list such as PATH


@dataclass(frozen=True)
class InstallPackage(Remedy):
    """Install a package under `run`, which builds it against this torch and keeps that torch."""

    source: Argv  # the installer's arguments
    variables: tuple[tuple[str, str], ...] = ()
    afresh: bool = False  # it is installed, so build it again and leave its dependencies alone


@dataclass(frozen=True)
class PipInstall(Remedy):
    arguments: Argv


@dataclass(frozen=True)
class CondaInstall(Remedy):
    packages: Argv
    prefix: str = ""  # of the environment; by default the active one
    create: bool = False
    channel: str = "conda-forge"


@dataclass(frozen=True)
class OtherPython(Remedy):
    """Create an environment with another version of Python."""

    version: str
