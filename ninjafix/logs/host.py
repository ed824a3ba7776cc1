"""Describes the host that wrote a log, and the user's command, from the clues in that log."""

from __future__ import annotations

import re

from ninjafix.logs.facts import Facts
from ninjafix.model.gpus import Gpu, capability_of
from ninjafix.model.host import NO_ISOLATION, YOUR_COMMAND, Argv, Host, Installers, Work
from ninjafix.model.versions import parse_version
from ninjafix.packages.recipes import recipe_for
from ninjafix.system.platform import CMD, POWERSHELL, SH, SHELL

_TYPED = re.compile(
    r"^(?:.{0,160}?[$#%>] ?|!)((?:(?:uv |python3? -m )?pip3? install|python3? [\w./\\-]+\.py)"
    r"(?: +[\w./\\=:+@,\[\]-]+){0,8}) *$",
    re.M,
)
# A log is untrusted, so a command with any other option, such as an index, is not repeated.
_OPTIONS = {"-m", "-e", "-r", "-v", "-U", "--user", "--upgrade", "--inplace", "--no-deps"}
_JETSONS = ("53", "62", "72", "87", "110")  # no other GPU has these capabilities
_PROJECT = re.compile(r"^ *(?:Processing |(Obtaining) file://)((?:\.|/|[a-zA-Z]:\\)\S*) *$", re.M)


def host_of(clues: Facts, head: str) -> Host:
    """`head` is the start of the log."""
    system = _system(clues)
    shell = SHELL
    if system == "Windows" and SHELL == SH:
        shell = POWERSHELL if clues["powershell"] else CMD
    # A portable program's own Python is not the one on PATH.
    folder = safe(clues["embedded"], "", windows=True)
    python = f"{folder}\\python.exe" if folder else "python"
    gpus = _gpus(clues)
    installers = Installers(python, uv="uv" if clues["uv"] else None)
    return Host(
        system=system,
        is_arm=bool(clues["arm"]),
        shell=shell,
        python=clues["python"],
        installers=installers,
        torch=clues["torch"],
        gpus=gpus,
        has_amd_gpu=bool(clues["rocm"]) and not (gpus or clues["toolkit"]),
        driver=_driver(clues["driver"]),
        options=("--python", python) if folder else (),
        work=_work(clues, head, installers),
    )


def safe(word: str, placeholder: str, windows: bool) -> str:
    """Return a word from the log if it can be put in a command, or else the placeholder."""
    if windows or re.match(r"[A-Z]:\\", word):
        # No quoting is safe in both cmd and PowerShell, so only plain words pass.
        return word if re.fullmatch(r"(?!-)[\w .:\\/+~-]*[\w.]", word) else placeholder
    return word if word and word[0] != "-" and "?" not in word else placeholder


def typed_command(head: str) -> Argv:
    """Return the last command after a prompt."""
    words = tuple(["", *_TYPED.findall(head)][-1].split())
    options = {word for word in words if word[0] == "-"}
    return words if options <= {*_OPTIONS, NO_ISOLATION} else ()


def _system(clues: Facts) -> str:
    if clues["windows"]:
        return "Windows"
    if clues["jetson"] or (clues["orin"] and clues["arm"]) or clues["torch-lacks-gpu"] in _JETSONS:
        return "Jetson"
    return "macOS" if clues["macos"] else ""


def _gpus(clues: Facts) -> tuple[Gpu, ...]:
    name = "GB10" if clues["spark"] else clues["gpu"]
    named = capability_of(name) if name else None
    lacked = clues["torch-lacks-gpu"]
    if lacked.isdecimal() and int(lacked) != named:
        return (Gpu(int(lacked)),)
    return (Gpu(named, name),) if named else ()


def _driver(text: str) -> tuple[int, ...]:
    """torch writes CUDA 11.4 as 11040."""
    return divmod(int(text) // 10, 100) if text.isdecimal() else parse_version(text)


def _work(clues: Facts, head: str, installers: Installers) -> Work:
    windows = bool(clues["windows"])
    typed = typed_command(head)
    script = clues["script"]
    is_install = any(clues[name] for name in ("pip", "setuptools", "failed-wheel"))
    pip: Argv = ("uv", "pip", "install") if installers.uv else ("pip", "install")
    if installers.python != "python":
        pip = installers.pip_install
    if typed:
        command = typed
    elif is_install:
        project = _project(clues, head)
        command = (*pip, *project) if project else (YOUR_COMMAND,)
    elif script.endswith("setup.py"):
        command = (*pip, ".")
    elif script and not re.search(r"[/\\]lib[/\\]", script, re.IGNORECASE):
        command = ("python", safe(script, "YOUR_SCRIPT", windows))
    else:
        command = (YOUR_COMMAND,)
    uses_pip = "install" in command and not command[1].endswith(".py")
    return Work(
        command,
        is_install=is_install or uses_pip,
        has_build=not is_install and bool(clues["directory"] or clues["jit"]),
        directory=safe(clues["directory"], "", windows),
        isolation_flag=NO_ISOLATION if uses_pip and NO_ISOLATION not in command else "",
    )


def _project(clues: Facts, head: str) -> Argv:
    """Return what pip was asked to install."""
    windows = bool(clues["windows"])
    local = _PROJECT.search(head)
    if local and not local[2].endswith((".whl", ".gz", ".zip")):
        folder = safe(local[2], ".", windows)
        return ("-e", folder) if local[1] else (folder,)
    if clues["project"]:
        folder = safe(clues["project"], ".", windows)
        return ("-e", folder) if clues["editable"] else (folder,)
    # A local project's name may belong to someone else on PyPI.
    if clues["local"] or (
        clues["setuptools"] and not (clues["pip"] or clues["fetched"] or clues["unpacked"])
    ):
        return (".",)
    name = safe(clues["package"] or clues["failed-wheel"], "", windows)
    recipe = recipe_for(name) if name else None
    is_on_index = clues["fetched"] or (recipe and recipe.requirement == recipe.name)
    return (name,) if name and is_on_index else ()
