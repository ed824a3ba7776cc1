"""The only place that turns a remedy into a command, for a host's shell and installer."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from ninjafix.model import remedies
from ninjafix.model.host import NO_ISOLATION, YOUR_COMMAND, Argv, Host, Work
from ninjafix.model.remedies import CondaInstall, Raw, Remedy, Retry, SetVariable
from ninjafix.system.platform import POWERSHELL, SH, SHELL
from ninjafix.system.shell import assignment, quote

# Without these pip may replace torch, or reuse the broken wheel.
_AFRESH = ("--force-reinstall", "--no-deps", "--no-cache-dir")
_UNKNOWN_HOST = Host()


class Advice(NamedTuple):
    text: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.text}\n{self.command}" if self.command else self.text


def render(remedy: Remedy, host: Host = _UNKNOWN_HOST) -> Advice:
    shell = getattr(remedy, "shell", "") or host.shell
    line = shell_line(_command(remedy, host), shell)
    if isinstance(remedy, SetVariable):
        join = "last" if remedy.append else ""
        line = _after(assignment(remedy.name, remedy.value, shell, join), line, shell)
    if isinstance(remedy, remedies.InstallPackage):
        for name, value in reversed(remedy.variables):
            line = _after(assignment(name, value, shell), line, shell)
    return Advice(remedy.description, line)


def shell_line(words: Iterable[str], shell: str = SHELL) -> str:
    line = " ".join(word if isinstance(word, Raw) else quote(word, shell) for word in words)
    # Without &, PowerShell would only print a quoted program's name.
    return f"& {line}" if shell == POWERSHELL and line.startswith("'") else line


def _after(setting: str, line: str, shell: str) -> str:
    if shell == SH:
        return f"{setting} {line}" if line else f"export {setting}"
    if not line:
        return setting
    if shell == POWERSHELL:
        return f"{setting}; {line}"
    # After a `set` without quotes, a space would become part of the value.
    return f"{setting} && {line}" if setting.startswith('set "') else f"{setting}&& {line}"


def _command(remedy: Remedy, host: Host) -> Argv:
    using = host.installers
    if isinstance(remedy, remedies.Manual):
        return remedy.command
    if isinstance(remedy, Retry):
        return _under_ninjafix(remedy, host)
    if isinstance(remedy, remedies.RunAgain):
        return _again(host.work, remedy.arguments)
    if isinstance(remedy, SetVariable):
        return _again(host.work, ())
    if isinstance(remedy, remedies.ReplacePackage):
        package = ("--package", remedy.name) if remedy.name else ()
        return ("ninjafix", "fix", "--download", *package, *host.options, *host.work.wheel_options)
    if isinstance(remedy, remedies.InstallPackage):
        install = (*using.pip_install, *_AFRESH) if remedy.afresh else using.pip_install
        return ("ninjafix", "run", "--download", *host.options, "--", *install, *remedy.source)
    if isinstance(remedy, remedies.PipInstall):
        return (*using.pip_install, *remedy.arguments)
    if isinstance(remedy, CondaInstall):
        return conda_command(remedy, using.conda)
    if isinstance(remedy, remedies.OtherPython):
        folder = f"./python-{remedy.version}"
        if using.uv:
            return (using.uv, "venv", "--python", remedy.version, folder)
        create = CondaInstall("", (f"python={remedy.version}", "pip"), folder, create=True)
        return conda_command(create, using.conda)
    return ()


def _under_ninjafix(remedy: Retry, host: Host) -> Argv:
    work = host.work
    options = []
    if remedy.download and not work.may_download:
        options.append("--download")
    if remedy.gpu and "--gpu" not in host.options:
        options += ["--gpu", "YOUR_GPU"]
    if work.is_underway and not options:
        return ()
    if work.arguments:
        return ("ninjafix", work.arguments[0], *options, *work.arguments[1:])
    if work.has_build and not remedy.from_start:
        return ("ninjafix", "fix", *options, *filter(None, [work.directory]))
    if remedy.install and not work.is_install:
        options.append("--install")
    return ("ninjafix", "run", *options, "--", *(work.command or [YOUR_COMMAND]))


def _again(work: Work, arguments: Argv) -> Argv:
    if work.arguments:
        return ("ninjafix", *work.arguments, *arguments)
    # Without ninjafix, the build sees the environment's torch only if it is not isolated.
    if work.isolation_flag and NO_ISOLATION not in arguments:
        arguments = (work.isolation_flag, *arguments)
    return (*work.command, *arguments) if work.command else ()


def conda_command(remedy: CondaInstall, conda: str | None) -> Argv:
    words = [conda or "micromamba", "create" if remedy.create else "install", "-y"]
    if remedy.prefix:
        words += ["-p", remedy.prefix]
    if remedy.create:
        words.append("--override-channels")
    words += ["-c", remedy.channel, *remedy.packages]
    if not conda:
        words.append(Raw(" # get micromamba from mamba.readthedocs.io"))
    return tuple(words)
