"""What can be done about a finding, as data. `model.advice` turns a remedy into words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Tuple, Union, get_args

from ninjafix.model.policy import Policy

Argv = Tuple[str, ...]


class Raw(str):
    """A word of a command that is shell syntax, such as `~/x` or `|`, and so is not quoted."""


class Installers(NamedTuple):
    """The programs that install software for this user. The defaults are for an unknown machine."""

    python: str = "python"
    conda: str | None = "conda"  # conda, mamba or micromamba
    uv: str | None = None  # set if the environment is managed by uv, and so may have no pip
    pip: str = ""  # a script that runs pip, for a Python that has none

    @property
    def pip_command(self) -> Argv:
        return (self.python, self.pip) if self.pip else (self.python, "-m", "pip")

    @property
    def pip_install(self) -> Argv:
        if self.uv:
            return (self.uv, "pip", "install", "--python", self.python)
        return (*self.pip_command, "install")


@dataclass(frozen=True)
class EditCommands:
    description: str
    policy: Policy


@dataclass(frozen=True)
class Rebuild:
    description: str
    clean: bool = False  # delete the old outputs first
    command: Argv = ()  # does the same by hand


@dataclass(frozen=True)
class ClearLock:
    pass


@dataclass(frozen=True)
class LimitJobs:
    jobs: int


@dataclass(frozen=True)
class ReinstallPackage:
    name: str
    from_source: bool  # rebuild this version; otherwise install a release that fits
    options: Argv = ()  # that the ninjafix command needs, such as --python


@dataclass(frozen=True)
class SupplyRequirement:
    """Install a build requirement into a temporary folder, for one run of an installer."""

    requirement: str


@dataclass(frozen=True)
class DisableIsolation:
    flag: str  # the installer's own


@dataclass(frozen=True)
class InstallToolchain:
    """Install packages from conda-forge into a private folder."""

    what: str
    choices: tuple[tuple[str, Argv], ...]  # (folder name, packages); the first that exists is taken


@dataclass(frozen=True)
class Manual:
    """A step that the user must take."""

    description: str
    command: Argv = ()


@dataclass(frozen=True)
class RunNinjafix(Manual):
    """For an error in a log: the ninjafix command that repairs it."""


@dataclass(frozen=True)
class SetVariable:
    description: str
    name: str
    value: str
    command: Argv = ()  # set it for this command only
    append: bool = False  # add the value to a list such as PATH


@dataclass(frozen=True)
class PipInstall:
    description: str
    arguments: Argv
    installers: Installers


@dataclass(frozen=True)
class CondaInstall:
    description: str
    packages: Argv
    installers: Installers
    prefix: str = ""  # of the environment; by default the active one
    create: bool = False
    channel: str = "conda-forge"


AutomaticRemedy = Union[
    EditCommands,
    Rebuild,
    ClearLock,
    LimitJobs,
    ReinstallPackage,
    SupplyRequirement,
    DisableIsolation,
    InstallToolchain,
]
Remedy = Union[AutomaticRemedy, Manual, SetVariable, PipInstall, CondaInstall]
Automatic = (*get_args(AutomaticRemedy), RunNinjafix)
