"""The command line: one small module for each command, and all printing."""

from __future__ import annotations

import gc
import importlib
import signal
import sys
from typing import Any

import click

from ninjafix.version import __version__

# Kept here so that `--help` imports no command.
COMMANDS = {
    "fix": "Repair what is already there: broken packages and failed builds.",
    "run": "Run an install or any command, repairing each build as it starts.",
    "check": "Say what is wrong with packages, builds or a wheel.",
    "explain": "Find the cause in a log.",
    "doctor": "Show GPUs, toolkits, compilers and torch, and what fits.",
    "revert": "Undo the repair of a package or a build.",
    "patch": "Print a project's repairs as a patch for its own files.",
    "env": "Do the same as run for a whole shell, Jupyter or an IDE.",
    "toolchain": "List, install or remove downloaded toolkits and compilers.",
    "scan": "List builds.",
    "rewrite": "Edit a build's manifest: the first half of fix.",
    "rebuild": "Build, verify and seal: the second half of fix.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from ninjafix.cli.output import fail
        from ninjafix.model.errors import NinjafixError

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (NinjafixError, OSError) as error:
            fail(error, as_json="--json" in sys.argv and ctx.invoked_subcommand != "run")
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ninjafix")
def ninjafix() -> None:
    """Repair broken installs of PyTorch C++/CUDA extensions.

    Use `fix` when an import fails, and `run` when an install fails.

    \b
    You upgraded torch:     ninjafix fix --download
    An import failed:       ninjafix fix
    A pip install failed:   ninjafix run --download -- pip install ...
    All you have is a log:  ninjafix explain log.txt
    """


def main() -> None:
    gc.disable()  # there is little garbage, and collection takes seconds on a large manifest
    # Exit through `finally` blocks, which roll back and release locks.
    for name in ("SIGTERM", "SIGHUP"):
        ending = getattr(signal, name, None)
        if ending and signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    ninjafix(prog_name="ninjafix")
