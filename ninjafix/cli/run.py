from __future__ import annotations

import json
import os
import sys
import tempfile

import click

from ninjafix.cli import options, reports
from ninjafix.cli.help import GroupedCommand
from ninjafix.cli.output import notify
from ninjafix.cli.progress import RunDisplay, invocation_of
from ninjafix.cli.summary import summarise
from ninjafix.intercept.command_python import python_of
from ninjafix.intercept.command_steps import split_at_sudo
from ninjafix.intercept.install_kind import MAKE, install_kind
from ninjafix.intercept.install_options import options_for
from ninjafix.intercept.launch import exit_with
from ninjafix.intercept.session import Session
from ninjafix.intercept.settings import WheelOptions
from ninjafix.model.policy import Policy
from ninjafix.repair.command_job import CommandJob
from ninjafix.repair.engine import run_job
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import own_command
from ninjafix.system.wrappers import STARTED_AS, restore_locale_variable
from ninjafix.toolchain.provide import WHOLE_TOOLCHAIN
from ninjafix.workflows.run import UserCommand


@click.command(cls=GroupedCommand, context_settings={"allow_interspersed_args": False})
@options.intercepting
@options.wheels
@click.option("--prebuild", is_flag=True, help="Tell COMMAND that it has the GPUs of --gpu.")
@click.option("-v", "--verbose", is_flag=True, help="Show every variable, finding and flag.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    policy: Policy,
    download: bool,
    install: bool,
    python: str | None,
    wheels_from: tuple[str, ...],
    no_build: bool,
    prebuild: bool,
    verbose: bool,
    command: tuple[str, ...],
) -> None:
    """Run COMMAND, repairing each build as it starts.

    It exits as COMMAND does, or with 1 if that succeeds but what it built does not work.

    \b
      ninjafix run -- pip install .
      ninjafix run --gpu A100 -- python train.py
    """
    restore_locale_variable()
    sudo, inner = split_at_sudo(command)
    if sudo and inner and not WINDOWS and (install or install_kind(inner)):
        # sudo drops our variables, and its user cannot read our wrappers. So run inside it.
        ours = sys.argv[sys.argv.index("run") : len(sys.argv) - len(command)]
        os.execvp(sudo[0], [*sudo, *own_command(), *ours, *inner])
    if prebuild and not policy.gpus:
        raise click.UsageError("--prebuild needs --gpu, such as --gpu A100.")
    run_options = options_for(
        command, install, download, prebuild, WheelOptions(wheels_from, no_build)
    )._replace(verbose=verbose)
    # For a package, the hook downloads, once it knows what the project needs.
    is_needed = install_kind(command) == MAKE or (download and not install_kind(command))
    fetch = WHOLE_TOOLCHAIN if is_needed else ()

    def new_session() -> Session:
        chosen = python or python_of(command)
        invocation = invocation_of(download, chosen, "run")
        os.environ[STARTED_AS] = json.dumps(invocation.arguments)
        return Session(policy, chosen, run_options, invocation=invocation, fetch=fetch)

    with tempfile.TemporaryDirectory(prefix="ninjafix-") as folder:
        users = UserCommand(new_session, command, folder, RunDisplay())
        for finding in users.refusals:
            reports.show_finding(finding, err=True)
        if users.refusals:
            sys.exit(1)
        try:
            result = run_job(CommandJob(users), [], notify)
        except OSError as error:
            notify(f"cannot run {command[0]}: {error.strerror}")
            sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
        ways_back = users.ways_back() if users.status else []
    causes = [finding for finding in result.findings if finding.blocks]
    works = summarise(users, users.keep_old_names(), causes, verbose)
    for advice in ways_back:
        notify(advice)
    exit_with(users.status or int(not works))
