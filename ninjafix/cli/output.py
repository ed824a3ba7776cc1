"""Writing to the terminal: plain lines, errors and JSON."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import Mapping

import click

from ninjafix.model.errors import describe
from ninjafix.system.text import decode, encode, printable, without_passwords

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def echo(
    text: str = "",
    *,
    colour: str | None = None,
    bold: bool = False,
    err: bool = False,
    end: str = "\n",
) -> None:
    stream = sys.stderr if err else sys.stdout
    if stream is None:  # it was closed when we started
        return
    encoding = stream.encoding or "utf-8"
    text = printable(text).encode(encoding, "replace").decode(encoding)
    if (colour or bold) and not os.environ.get("NO_COLOR"):
        text = click.style(text, fg=colour, bold=bold)
    # A stderr that nobody reads must not change the exit status.
    with contextlib.suppress(OSError) if err else contextlib.nullcontext():
        click.echo(text + end, err=err, nl=False)


def redraw(text: str = "") -> None:
    """Replace the line of progress. Only a terminal has one."""
    if sys.stderr and sys.stderr.isatty():
        with contextlib.suppress(OSError):
            click.echo(f"\r\x1b[K{printable(text)}", nl=False, err=True)


def notify(message: str) -> None:
    """Print a line of ours between the output of the user's command."""
    echo(f"ninjafix: {message}", err=True)


def write_patch(patch: bytes) -> None:
    stdout = sys.stdout.buffer
    stdout.write(encode(printable(decode(patch))) if stdout.isatty() else patch)
    stdout.flush()


def emit(document: Mapping[str, object]) -> None:
    click.echo(without_passwords(json.dumps({"schema": 1, **document}, indent=2)))


def fail(error: BaseException, as_json: bool) -> None:
    if as_json:
        emit({"error": describe(error), "builds": [], "packages": [], "findings": []})
    echo(f"error: {describe(error)}", colour="red", err=True)
    tip = getattr(error, "tip", "")
    if tip:
        echo(tip, err=True)
