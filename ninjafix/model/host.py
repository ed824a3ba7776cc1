"""Where a failure happened, read from the machine or from a log. Any part may be unknown."""

from __future__ import annotations

from typing import NamedTuple, Tuple

from ninjafix.model.gpus import Gpu
from ninjafix.system.platform import SHELL

Argv = Tuple[str, ...]

YOUR_COMMAND = "YOUR_COMMAND"
NO_ISOLATION = "--no-build-isolation"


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


class Work(NamedTuple):
    """What the user was doing."""

    command: Argv = ()  # their own
    is_install: bool = False  # the command only installs, so it takes more of pip's options
    has_build: bool = False  # a build folder is left, in which `fix` can go on
    directory: str = ""  # that folder
    is_underway: bool = False  # ninjafix is at it, so it is no advice to start ninjafix
    arguments: Argv = ()  # of that ninjafix command
    may_download: bool = False
    isolation_flag: str = ""  # the installer's option to turn build isolation off, if it is on
    wheel_options: Argv = ()  # the user's --wheels-from and --no-build


class Host(NamedTuple):
    system: str = ""  # Windows, macOS or Jetson; empty for another Linux
    is_arm: bool = False
    shell: str = SHELL
    python: str = ""  # its version
    installers: Installers = Installers()
    torch: str = ""  # its version, as in 2.5.1+cu124
    gpus: tuple[Gpu, ...] = ()  # NVIDIA's
    has_amd_gpu: bool = False  # and none of NVIDIA's
    driver: tuple[int, ...] = ()  # the newest CUDA that it supports
    options: Argv = ()  # with which a ninjafix command acts on this Python and these GPUs
    work: Work = Work()

    @property
    def windows(self) -> bool:
        return self.system == "Windows"
