"""What to do about a finding, as intent. `model.advice` makes a command of it for a host."""

from __future__ import annotations

from dataclasses import dataclass

from ninjafix.model.host import Argv
from ninjafix.model.policy import Policy


class Raw(str):
    """A word of a command that is shell syntax, such as `~/x` or `|`, and so is not quoted."""


# Frozen dataclasses, each with its own comparison, would add 10 ms to every start.
@dataclass(eq=False, repr=False)
class Remedy:
    description: str

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.description)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


class Automatic(Remedy):
    """One that ninjafix carries out itself."""


@dataclass(eq=False, repr=False)
class EditCommands(Automatic):
    policy: Policy


@dataclass(eq=False, repr=False)
class Rebuild(Automatic):
    clean: bool = False  # delete the old outputs first


class RestoreNames(Automatic):
    """Give a project the Python names that its libraries have removed."""


class ClearLock(Automatic):
    pass


@dataclass(eq=False, repr=False)
class LimitJobs(Automatic):
    jobs: int


@dataclass(eq=False, repr=False)
class ReplacePackage(Automatic):
    """Build it again from where it came, or take a release that fits."""

    name: str = ""  # by default, each that is broken


@dataclass(eq=False, repr=False)
class SupplyRequirement(Automatic):
    """Install a build requirement into a temporary folder, for one run of an installer."""

    requirement: str


@dataclass(eq=False, repr=False)
class DisableIsolation(Automatic):
    flag: str  # the installer's own


@dataclass(eq=False, repr=False)
class InstallTorchFirst(Automatic):
    """Let the installer install all else that it was asked for, and then this package."""

    name: str


@dataclass(eq=False, repr=False)
class InstallToolchain(Automatic):
    """Install packages from conda-forge into a private folder."""

    what: str
    choices: tuple[tuple[str, Argv], ...]  # (folder name, packages); the first that exists is taken


@dataclass(eq=False, repr=False)
class Manual(Remedy):
    """A step that the user must take, perhaps with a command of another program."""

    command: Argv = ()
    shell: str = ""  # if the command works in only one


@dataclass(eq=False, repr=False)
class RunAgain(Remedy):
    """The user takes a step, and then starts the same work again."""

    arguments: Argv = ()  # to add to the command


@dataclass(eq=False, repr=False)
class Retry(Remedy):
    """Let ninjafix take the work on, with these options."""

    download: bool = False
    gpu: bool = False
    install: bool = False
    from_start: bool = False  # the failure comes before there is a manifest to fix


@dataclass(eq=False, repr=False)
class SetVariable(Remedy):
    """For the user's command if that is known, and otherwise for the shell."""

    name: str
    value: str
    append: bool = False  # add the value to a list such as PATH


@dataclass(eq=False, repr=False)
class InstallPackage(Remedy):
    """Install a package under `run`, which builds it against this torch and keeps that torch."""

    source: Argv  # the installer's arguments
    variables: tuple[tuple[str, str], ...] = ()
    afresh: bool = False  # it is installed, so build it again and leave its dependencies alone


@dataclass(eq=False, repr=False)
class PipInstall(Remedy):
    arguments: Argv


@dataclass(eq=False, repr=False)
class CondaInstall(Remedy):
    packages: Argv
    prefix: str = ""  # of the environment; by default the active one
    create: bool = False
    channel: str = "conda-forge"


@dataclass(eq=False, repr=False)
class OtherPython(Remedy):
    """Create an environment with another version of Python."""

    version: str


def break_lock(directory: str) -> Manual:
    text = "Remove the lock once you are sure that no process, on any host, is building there."
    return Manual(text, ("ninjafix", "fix", "--break-lock", directory))
