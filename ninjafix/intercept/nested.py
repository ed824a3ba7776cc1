"""Starts a session inside another, where the command does what `run` could not foresee."""

from __future__ import annotations

import os
from typing import NoReturn, Sequence

from ninjafix.intercept.install_kind import MAKE
from ninjafix.intercept.reporting import send_message, wrapper_machine
from ninjafix.intercept.session import Session, users_values
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.system.wrappers import BYPASS
from ninjafix.toolchain.provide import WHOLE_TOOLCHAIN


def enter_session(
    settings: WrapperSettings, python: str, install: str, needed: Sequence[str], exact: bool = False
) -> None:
    """Change this process's variables from the outer session's to those of a new one."""
    for name, value in users_values().items():
        del os.environ[name]
        os.environ.update({} if value is None else {name: value})
    settings.use_real_programs()
    options = settings.options._replace(install=install)
    invocation = wrapper_machine(settings).invocation
    session = Session(settings.policy, python, options, exact, invocation, needed)
    os.environ.update(session.environment)
    for message in session.messages:
        send_message(message)


def run_make(folder: str, command: Sequence[str]) -> NoReturn:
    """Run make or CMake with wrappers for its compilers."""
    settings = WrapperSettings.load(folder)
    os.environ[BYPASS] = "1"  # for the Pythons that we start
    enter_session(settings, settings.python, MAKE, WHOLE_TOOLCHAIN)
    del os.environ[BYPASS]
    os.execvp(command[0], list(command))
