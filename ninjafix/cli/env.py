from __future__ import annotations

import os
import sys

import click

from ninjafix.builds.stale_locks import clear_stale_locks
from ninjafix.cli import options
from ninjafix.cli.help import GroupedCommand
from ninjafix.cli.output import notify
from ninjafix.cli.progress import invocation_of
from ninjafix.intercept.install_kind import PACKAGE
from ninjafix.intercept.session import Session
from ninjafix.intercept.settings import RunOptions
from ninjafix.intercept.this_shell import build_variables, restore_shell_variables, tool_folders
from ninjafix.machine.python import find_python
from ninjafix.model.policy import Policy
from ninjafix.packages.saved_settings import save_settings, saved_files
from ninjafix.system.platform import CMD, POWERSHELL, SH, SHELL, WINDOWS
from ninjafix.system.shell import assignment
from ninjafix.system.text import encode
from ninjafix.toolchain.provide import WHOLE_TOOLCHAIN


@click.command(cls=GroupedCommand)
@options.intercepting
@click.option("--save", is_flag=True, help="Keep the settings in the Python environment.")
@click.option("--forget", is_flag=True, help="Remove the saved settings.")
@click.option(
    "--shell",
    type=click.Choice([SH, CMD, POWERSHELL], case_sensitive=False),
    default=SHELL,
    help="The syntax to print, if it is not that of this shell.",
)
def env(
    policy: Policy,
    download: bool,
    install: bool,
    python: str | None,
    save: bool,
    forget: bool,
    shell: str,
) -> None:
    """Print the variables that do the same as `run`, or save them for Jupyter and IDEs.

    \b
      eval "$(ninjafix env)"
      ninjafix env | Out-String | Invoke-Expression
      for /f "delims=" %i in ('ninjafix env') do @call %i
      ninjafix env --save
    """
    if save + forget + install > 1:
        raise click.UsageError("Give only one of --save, --forget and --install.")
    if forget:
        files = saved_files(find_python(python))
        for file in files:
            file.unlink()
        notify(f"removed {files[0]}" if files else "no settings were saved")
        return
    if save:
        restore_shell_variables(find_python(python))
    kind = RunOptions(PACKAGE if install else None, download, is_saved=save, verbose=True)
    fetch = WHOLE_TOOLCHAIN if download or install or save else ()
    session = Session(
        policy, python, kind, invocation=invocation_of(download, python, "env"), fetch=fetch
    )
    for message in session.messages + clear_stale_locks(session.machine):
        notify(message)
    if save:
        variables = {**build_variables(), **session.variables}
        variables.pop("MAX_JOBS", None)  # it depends on the memory that is free now
        path = list(dict.fromkeys([*session.path, *tool_folders(session.machine)]))
        file = save_settings(session.machine.python, variables, path)
        notify(f"saved in {file}. Restart running programs.")
        return
    if not install:
        notify("for pip, setup.py or make in this shell, use: ninjafix env --install")
    export = "export " if shell == SH else ""
    lines = [assignment(name, value, shell) for name, value in session.variables.items()]
    lines.append(assignment("PATH", os.pathsep.join(session.path), shell, "first"))
    if shell == CMD:  # `for /f` does not expand %PATH% in the lines that it runs
        lines[-1] = assignment("PATH", session.environment["PATH"], shell)
    text = "".join(f"{export}{line}{os.linesep}" for line in lines)
    sys.stdout.buffer.write(text.encode("oem", "replace") if WINDOWS else encode(text))
