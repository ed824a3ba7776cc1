from __future__ import annotations

import sys
from pathlib import Path

import click

from ninjafix.cli import options
from ninjafix.cli.output import echo, emit, notify
from ninjafix.cli.progress import invocation_of
from ninjafix.config import load_policy
from ninjafix.machine.machine import Machine
from ninjafix.model.advice import render
from ninjafix.model.errors import NinjafixError, StoreError
from ninjafix.model.versions import parse_version
from ninjafix.system.text import plural
from ninjafix.toolchain import ownership
from ninjafix.toolchain.choose import choose_toolchain
from ninjafix.toolchain.provide import WHOLE_TOOLCHAIN, provide_toolchain
from ninjafix.toolchain.remedies import cuda_download, gcc_download
from ninjafix.workflows.toolchains import ToolchainReport, list_toolchains


@click.group()
def toolchain() -> None:
    """Manage the toolkits, compilers and libraries that --download has installed."""


@toolchain.command("list")
@options.reporting
def list_(python: str | None, as_json: bool) -> None:
    """Show each one's size, and the builds and packages that use it."""
    found = list_toolchains(Machine(python))
    if as_json:
        emit({"toolchains": [report._asdict() for report in found]})
        return
    for report in found:
        echo(f"{report.name}  {report.size / 1e6:.0f} MB  {report.path}", bold=True)
        for user in report.used_by:
            echo(f"  used by {user}")
    if not found:
        echo("None is installed. To get what this torch needs: ninjafix toolchain install")


@toolchain.command()
@click.option("--cuda", metavar="12.4", help="A CUDA toolkit, 12.0 or newer.")
@click.option("--gcc", metavar="12", type=click.IntRange(7), help="A major version of g++.")
@click.option("--gpu", metavar="LIST", multiple=True, help="The GPUs that it must compile for.")
@options.python
def install(cuda: str | None, gcc: int | None, gpu: tuple[str, ...], python: str | None) -> None:
    """Download a toolchain. With no version given, download what this environment's torch lacks."""
    policy = load_policy({"gpu": gpu})
    machine = Machine(python, policy, invocation=invocation_of(True, python, ""))
    wanted = [cuda_download(_cuda_versions(cuda))] if cuda else []
    if gcc:
        wanted.append(gcc_download(gcc))
    if not (wanted or machine.torch):
        raise NinjafixError(
            f"{machine.python.executable} has no torch", "Name a version: --cuda 12.4"
        )
    for remedy in wanted:
        assert machine.invocation.download
        is_new = machine.invocation.download(remedy)
        echo(f"Installed {remedy.what}." if is_new else f"{remedy.what} is already installed.")
    if not wanted:
        for left in provide_toolchain(machine, policy, False, WHOLE_TOOLCHAIN):
            raise NinjafixError(
                "ninjafix cannot download what this torch needs",
                str(render(left, machine.host(machine.torch))),
            )
        _, toolkit, host, _ = choose_toolchain(machine, policy)
        tools = " and ".join(str(tool) for tool in (toolkit, host) if tool)
        echo(f"{machine.torch} can build with {tools}.")


def _cuda_versions(text: str) -> list[tuple[int, ...]]:
    """For a major version alone, return all its releases, newest first."""
    version = parse_version(text.strip())[:2]
    if not version or version < (12,):
        tip = "Older ones are at developer.nvidia.com/cuda-toolkit-archive."
        raise NinjafixError(f"cannot download CUDA {text!r}: give a version from 12.0 on", tip)
    return [version] if version[1:] else [(version[0], minor) for minor in range(9, -1, -1)]


@toolchain.command()
@click.argument("names", nargs=-1)
@click.option("--cuda", metavar="12.4", help="This CUDA toolkit.")
@click.option("--gcc", metavar="12", help="This g++.")
@click.option("--all", "everything", is_flag=True, help="All of them.")
@click.option("-y", "--yes", is_flag=True, help="Remove one that is in use, without asking.")
@options.python
def remove(
    names: tuple[str, ...],
    cuda: str | None,
    gcc: str | None,
    everything: bool,
    yes: bool,
    python: str | None,
) -> None:
    """Delete toolchains, by the NAMES that `toolchain list` shows."""
    found = {report.name: report for report in list_toolchains(Machine(python))}
    wanted = [name.lower() for name in names]
    if cuda:
        wanted.append(f"cuda-{cuda}")
    if gcc:
        wanted.append(f"gcc-{gcc}")
    if bool(wanted) == everything:
        raise click.UsageError("Name what to remove, or give --all.")
    # Every reason to refuse comes before the first deletion.
    chosen = []
    for name in dict.fromkeys(wanted or found):
        if name not in found:
            installed = ", ".join(found) or "none"
            raise NinjafixError(f"{name} is not installed", f"Installed: {installed}")
        try:
            ownership.require_ours(Path(found[name].path))
        except StoreError as error:
            if not everything:
                raise
            echo(f"warning: {error}, so it is kept.", err=True)
            continue
        if _may_remove(found[name], yes):
            chosen.append(found[name])
    for report in chosen:
        kept = ownership.remove(Path(report.path), notify)
        echo(f"Removed {report.name}.")
        if kept:
            example = kept[0].relative_to(report.path)
            count = plural(len(kept), "added or changed file")
            echo(f"Kept in {report.path}: {count}, such as {example}")


def _may_remove(report: ToolchainReport, yes: bool) -> bool:
    for user in report.used_by:
        echo(f"warning: {user} uses {report.name}, and may not load without it.", err=True)
    if yes or not report.used_by:
        return True
    if not (sys.stdin and sys.stdin.isatty()):
        raise NinjafixError(
            f"{report.name} is in use, and there is no terminal to ask on",
            "Nothing was removed. To remove it anyway, add --yes.",
        )
    return click.confirm(f"Remove {report.name}?", err=True)
