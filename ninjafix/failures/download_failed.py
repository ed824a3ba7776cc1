"""A download that failed, or that gave a damaged file."""

from __future__ import annotations

import re

from ninjafix.failures.common import (
    Facts,
    Failure,
    Finding,
    Host,
    Manual,
    Messages,
    Remedy,
    RunAgain,
    SetVariable,
    recipe_for,
)

CODE = "download-failed"
_DAMAGED = "The file is damaged, or its download was cut short."
_GET_IT_AGAIN = Manual(
    "Delete the file and download it again. Check its size: a saved web page or a Git LFS "
    "pointer is far smaller. This clears pip's own copies:",
    ("python", "-m", "pip", "cache", "purge"),
)
_LOG_IN = RunAgain(
    "Installers do not remember the password in a URL. Add a line `machine HOST login NAME "
    "password PASSWORD` to ~/.netrc, and try again."
)
_TAKE_IT_AS_IT_IS = Manual("Get the old file back, or install the new one under `ninjafix run`.")

FAILURE = Failure(
    CODE,
    rank=50,
    summary="A download failed.",
    cure=Manual(
        "Check the network, and your proxy, mirror and certificate settings.",
        ("python", "-m", "pip", "config", "list"),
    ),
    examples=("Guessing wheel URL: https://example.org/ops.whl\nerror: <urlopen error timed out>",),
    details=["setup.py could not fetch a prebuilt wheel of {guessed}."],
    messages=[
        Messages("No matching distribution found for <package>", needs="network"),
        Messages(
            "Wheel '<package>' located at <=.{1,400}?> is invalid",
            "THESE PACKAGES DO NOT MATCH THE HASHES",
            summary=_DAMAGED,
            cure=_GET_IT_AGAIN,
        ),
        Messages(
            "BadZipFile: File is not a zip file",
            needs="installer",
            unless=("success", "from-source"),
            weak=True,
            summary=_DAMAGED,
            cure=_GET_IT_AGAIN,
        ),
        Messages(
            "HTTP error 401 while getting",
            "HTTP status client error (401 Unauthorized)",
            unless=("success",),
            summary="The server asks for a login.",
            cure=_LOG_IN,
        ),
        Messages("Could not find suitable distribution for Requirement.parse('<package><=[<=!~']>"),
        Messages(
            "<=(?:error|Error):<>urlopen error",
            "error: Remote end closed connection",
            "error: HTTP Error <=403|429|5\\d\\d>",
            "error: <=(?:\\[Errno\\d+\\])?>Connection <=reset|timedout|refused>",
            "error: The read operation timed out",
            "<=(?:ReadTimeout|Connection|Proxy|SSL|OS)Error:>HTTPSConnectionPool",
            "fatal: unable to access 'http",
            "error: RPC failed",
            "error sending request for url",
            needs="installer",
            unless=("success", "from-source"),
            weak=True,
        ),
    ],
)


def remedy(host: Host, facts: Facts) -> Remedy | None:
    guessed = facts["guessed"]
    if not guessed:
        return None
    recipe = recipe_for(guessed)
    names = (name for name in (recipe.variables if recipe else ()) if "FORCE_BUILD" in name)
    name = next(names, f"{guessed.upper()}_FORCE_BUILD")
    return SetVariable(
        "Set https_proxy so that it can, or make it build from source.", name, "TRUE"
    )


def of_error(error: Exception) -> Finding:
    """For a download that ninjafix has asked for itself."""
    text = str(error)
    if "recorded hash" in text:
        return Finding(CODE, text, _TAKE_IT_AS_IT_IS)
    return Finding(CODE, text, _LOG_IN if re.search(r"\s\(?401\s", text) else FAILURE.cure)
