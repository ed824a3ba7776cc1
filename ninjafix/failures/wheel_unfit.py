"""A wheel that is for another system, or a package that an index does not have."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import glob
import re
from pathlib import Path

from ninjafix.failures.common import (
    Facts,
    Failure,
    Finding,
    Findings,
    Hit,
    Host,
    Manual,
    Messages,
    PipInstall,
    Remedy,
    recipe_for,
    safe,
)
from ninjafix.failures.common.reinstall import install_known
from ninjafix.machine.python import Python
from ninjafix.packages.origin import torch_index
from ninjafix.packages.recipes import Recipe
from ninjafix.system.text import printable

CODE = "wheel-unfit"
_WHEEL = re.compile(r"(.*-)((?:cp|py)\d+)-(\w+)-([\w.]+)\.whl")
_CONDA_PACKAGE = re.compile(
    r"─ (?:\S+::)?(\w[\w.-]*)[^─]{0,40} does not exist"
    r"|(?:channels:\s+-|provides requested) (?:\S+::)?(\w[\w.-]*)"
)
_SHOW_TAGS = ("python", "-m", "pip", "debug", "--verbose")

FAILURE = Failure(
    CODE,
    rank=40,
    summary="The wheel is for another Python version, system or processor.",
    cure=Manual(
        "Get the wheel whose tags match this Python, or install the package from source.",
        ("ninjafix", "check", "FILE.whl"),
    ),
    wrong="Do not rename the wheel: it would install, and then fail to import.",
    examples=(
        "ERROR: ops-1.0-cp310-cp310-win_amd64.whl is not a supported wheel on this platform.",
    ),
    details=["It is for {tags}."],
    messages=[
        Messages(
            "is not a supported wheel on this platform",
            "dependency is incompatible with the current platform",
            "have a source distribution or wheel for the current platform",
            "has no wheels with a matching <=Python|platform>",
        ),
        Messages(
            "no wheel of <built=[\\w.-]{1,60}> fits, and --no-build forbids compiling it",
            summary="No wheel of {built} fits, and --no-build forbids compiling it.",
            cure=Manual("Leave out --no-build, or name a place that has one with --wheels-from."),
        ),
        Messages(
            "is not a valid wheel filename",
            "Invalid wheel filename",
            summary="The wheel's file name is not valid.",
            cure=Manual(
                "Give the file back the name that it was published "
                "under: pip reads its tags there.",
                _SHOW_TAGS,
            ),
        ),
        Messages(
            r"No matching distribution found for <package=torch(?:vision|audio)?>==<pin=[\d.]{3,8}\+(?:cu1\d\d|cu9\d|cpu)>",
            weak=True,
            general=True,
            summary="PyPI does not have {package}=={pin}.",
        ),
        Messages(
            "No matching distribution found for <package=[A-Za-z0-9][\\w.-]{0,60}>",
            "Because <package=[\\w.-]{1,60}?> was not found in the package registry",
            weak=True,
            general=True,
            summary="The index has no release of {package} that fits this Python and this system.",
        ),
        Messages(
            "packages are not available from current <conda=channels>",
            "does not exist (perhaps a typo or a missing <conda=channel>",
            "nothing provides <conda=requested>",
            weak=True,
            summary="These conda channels have no such package for this system.",
        ),
    ],
)


def in_log(hit: Hit) -> Hit:
    if hit.code != CODE:
        return hit
    text = printable(hit.before[-400:] + hit.after)
    facts = {"package": "", **hit.facts}  # so that the package being built is not taken for it
    wheels = re.findall(r"[^\s'(]{1,300}\.whl", text)
    if wheels:
        facts["wheel"] = wheels[-1]
        facts["tags"] = "-".join(wheels[-1][:-4].split("-")[-3:])
    wanted = _CONDA_PACKAGE.search(text)
    if wanted:
        facts["package"] = wanted[1] or wanted[2]
    return hit._replace(facts=facts)


def remedy(host: Host, facts: Facts) -> Remedy:
    name = facts["package"]
    recipe = recipe_for(name)
    if facts["pin"]:
        text = "Use torch's own index. If that fails too, this Python is too new for that release."
        index = torch_index(facts["pin"])
        return PipInstall(text, (f"{name}=={facts['pin']}", "--extra-index-url", index))
    if recipe and recipe.requirement != recipe.name:
        return install_known(recipe, "Get it from its own source.", facts)
    name = safe(name, "PACKAGE", host.windows)
    if facts["conda"]:
        text = "Add the channel that has it, or choose a version that exists."
        return Manual(text, ("conda", "search", "-c", "conda-forge", name))
    if facts["package"]:
        text = (
            "Check the spelling. Choose a release that exists for this Python, or use an older "
            "Python. With --index-url, pip looks in that index alone; a version such as +cu121 "
            "is only in its maker's index."
        )
        return Manual(text, ("python", "-m", "pip", "index", "versions", name))
    right = facts["fitting"] or safe(_renamed(facts["wheel"], host), "", host.windows)
    if right and right != facts["wheel"]:
        text = "This one fits." if facts["fitting"] else "Get this wheel, if it is published."
        return FAILURE.with_warning(PipInstall(text, ("--no-deps", right)))
    text = "Get the wheel whose tags are in the list that this prints, or build from source."
    return FAILURE.with_warning(Manual(text, _SHOW_TAGS))


def _renamed(wheel: str, host: Host) -> str:
    """Return the name that the same wheel would have for this host."""
    parts = _WHEEL.fullmatch(wheel)
    if not parts:
        return ""
    start, python, abi, platform = parts.groups()
    own = "cp" + "".join(host.python.split(".")[:2])
    if host.python and own != python and abi.startswith("cp"):
        python = abi = own
    if host.windows and not platform.startswith("win"):
        platform = "win_amd64"
    return f"{start}{python}-{abi}-{platform}.whl"


def of_stranger(recipe: Recipe, host: Host) -> Finding:
    message = f"The {recipe.name} on PyPI is someone else's project, so nothing was installed."
    text = "If you do want that one, leave ninjafix out. Otherwise get it from its own source."
    return Finding(CODE, message, install_known(recipe, text, Facts()), host=host)


def in_wheel(path: Path, python: Python, host: Host) -> Findings:
    from ninjafix.packages.wheel import why_tags_unfit  # slow, and not needed for a log

    why = why_tags_unfit(path.name, python)
    if why:
        siblings = path.parent.glob(glob.escape(path.name.partition("-")[0]) + "-*.whl")
        fitting = [str(each) for each in siblings if not why_tags_unfit(each.name, python)]
        cure = remedy(host, Facts(fitting=fitting[0] if len(fitting) == 1 else ""))
        yield Finding(CODE, f"This wheel cannot be installed here: {why}.", cure, host=host)
