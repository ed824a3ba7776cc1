"""An error of no known kind.

logs/signs.toml has its messages, and unrecognised.toml causes that are likely, but are not shown.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ninjafix.failures import masked
from ninjafix.failures.common import (
    CHECK,
    DOCTOR,
    ERROR,
    PYTHON,
    Facts,
    Failure,
    Host,
    InstallPackage,
    Manual,
    Remedy,
    Retry,
    RunAgain,
    recipe_for,
)
from ninjafix.logs.window import fold
from ninjafix.system.cache import data_beside

CODE = "unrecognised"
FIND_ITS_NAME = (
    "The project's README or requirements say where to get it: a package of that name on PyPI may "
    "be someone else's."
)
_PACKAGE = r"(?!torch[.'])(?P<package>[A-Za-z]\w*)"
_PIP = ("python", "-m", "pip")
_LACKS = (
    rf"cannot import name '(?P<name>\w+)' from '{_PACKAGE}",
    rf"No module named '{_PACKAGE}\.(?P<name>[\w.]+)'",
    rf"Error: module '{_PACKAGE}[\w.]*' has no attribute '(?P<name>\w+)'",
    # Before 3.7, only the source line named the package.
    rf"from {_PACKAGE}[\w.]* import .*\s+ImportError: cannot import name '?(?P<name>\w+)",
)
_WANTED_VERSION = re.compile(r"(?i)\binstall '?([a-z][\w.-]*)((?: ?,? ?[<>=!]=? ?\d[\w.]*\w)+)")
_WANTS_GPU = re.compile(
    r"(?i)\b(?:cuda|gpu)(?: devices?|s)? (?:is |are )?(?:not |un)(?:availab|found|detected)"
    r"|\bno (?:cuda|gpu)(?:[ -]\w+){0,3} (?:availab|found|detected)"
    r"|(?:requires|needs|without) an? (?:[\w-]+ )?gpu|(?:cuda|gpu) is required|no NVIDIA driver"
    r"|cpu(?:[ -]\w+){0,2} (?:is |are )?(?:not |un)(?:implemented|supported)"
)


FAILURE = Failure(
    CODE,
    rank=510,
    summary="ninjafix does not know the cause of this error.",
    cure=Manual(
        "Start from this first error; later ones are often caused by it. For a bug report, this "
        "lists what is installed:",
        DOCTOR,
    ),
)


class _Guess(NamedTuple):
    cause: str
    cure: Remedy | None = None


_NEEDS_GPU = _Guess(
    "The project's own setup refuses to build where torch sees no GPU.",
    Retry(
        "Name the GPU to build for, and ninjafix tells setup.py that it is present. torch must be "
        "a CUDA build.",
        gpu=True,
        from_start=True,
    ),
)


def describe(host: Host, facts: Facts) -> str:
    return _guess(facts).cause


def remedy(host: Host, facts: Facts) -> Remedy | None:
    return _guess(facts).cure


def _guess(facts: Facts) -> _Guess:
    error = fold(facts["error"])
    in_setup = facts["kind"] != ERROR and (facts["installing"] or facts["pip"])
    if in_setup and _WANTS_GPU.search(error):
        return _NEEDS_GPU
    hinted = _from_hints(facts)
    if hinted or facts["kind"] != PYTHON:
        return hinted or _Guess("")
    return _other_release(facts) or _absent_module(facts) or _python_error(facts)


def _from_hints(facts: Facts) -> _Guess | None:
    for hint in data_beside(__file__)["hint"]:
        if not re.search(hint["error"], facts["error"]):
            continue
        if re.search(hint.get("near", ""), facts["before"] + facts["after"]):
            command = tuple(hint.get("command", ()))
            cure = Manual(hint["cure"], command) if command else RunAgain(hint["cure"])
            return _Guess(hint["cause"], cure)
    return None


def _other_release(facts: Facts) -> _Guess | None:
    wanted = _WANTED_VERSION.search(facts["error"])
    if wanted:
        cause = f"The code asks for another release of {wanted[1]}."
        return _Guess(cause, _release(wanted[1], wanted[2].replace(" ", ""), facts))
    text = facts["before"][-300:].rpartition("File ")[2] + facts["after"].partition("\n")[0]
    lacked = next(filter(None, (re.search(form, text, re.ASCII) for form in _LACKS)), None)
    if not lacked:
        return None
    package, name = lacked.group("package", "name")
    importer = facts["frame_package"]
    recipe = recipe_for(package)
    cause = f"This {package} has no {name}"
    if re.fullmatch(masked.BUILT_AT_IMPORT, package):
        text = f"Rename any other {package}, or give each project its own TORCH_EXTENSIONS_DIR."
        return _Guess(f"{cause}: probably another module has the same name.", RunAgain(text))
    for older, names in recipe.dropped.items() if recipe else ():
        if re.fullmatch(names, name.partition(".")[0]):
            cure = InstallPackage(f"Uninstall {package}, then install the older release.", (older,))
            return _Guess(f"{cause}: the code needs {older}.", cure)
    if importer not in ("", package):
        text = (
            f"Upgrade {importer}, or install the {package} that it was "
            "written for. This lists both:"
        )
        return _Guess(
            f"{cause}: {importer} needs another release of it.",
            Manual(text, (*_PIP, "show", importer, package)),
        )
    text = f"Install the {package} that the project pins, and check that no folder hides it."
    return _Guess(
        f"{cause}: the code is probably for another release.",
        Manual(text, (*_PIP, "show", package)),
    )


def _release(name: str, versions: str, facts: Facts) -> Remedy:
    recipe = recipe_for(name)
    if recipe and recipe.requirement == recipe.name:
        return InstallPackage("Install that release.", (recipe.name + versions,))
    text = f"Install {name}{versions}, from where you got the one that this shows:"
    return Manual(text, (*_PIP, "show", name))


def _absent_module(facts: Facts) -> _Guess | None:
    module = re.search(r"No module named ('?)(?!torch\.)([A-Za-z]\w*)", fold(facts["error"]))
    if not module:
        return None
    name = module[2]
    python = "this Python" if module[1] else "this Python, whose wording is Python 2's"
    cause = f"{name} is not installed for {python}."
    if _stopped_install(facts):
        return _Guess(
            cause, RunAgain(f"Install it first, with build isolation off. {FIND_ITS_NAME}")
        )
    if facts["installed"]:
        text = (
            f"The install above gave {facts['installed']}, which may be another fork, or call its "
            "module otherwise. This lists its files:"
        )
        return _Guess(
            cause,
            Manual(
                text,
                (*_PIP, "show", "-f", facts["installed"]),
            ),
        )
    text = f"Activate the right environment, or install it. {FIND_ITS_NAME} This names the Python:"
    return _Guess(cause, Manual(text, ("python", "-c", "import sys; print(sys.executable)")))


def _python_error(facts: Facts) -> _Guess:
    package = facts["frame_package"]
    cause = f"This is a Python error, not a build failure. {FAILURE.summary}"
    if _stopped_install(facts):
        return _Guess(f"The install stopped on a Python error. {FAILURE.summary}")
    if recipe_for(package):
        text = f"It was raised in {package}. This tells whether that fits the installed torch:"
        return _Guess(cause, Manual(text, (*CHECK, "--package", package)))
    return _Guess(cause)


def _stopped_install(facts: Facts) -> bool:
    return bool(
        facts["in_setup"] or ((facts["pip"] or facts["setuptools"]) and not facts["success"])
    )
