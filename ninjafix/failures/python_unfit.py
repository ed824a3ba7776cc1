"""A project that was written for another version of Python, or of setuptools."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

from typing import Iterator

from ninjafix.failures.common import (
    PYTHON,
    Facts,
    Failure,
    Host,
    Manual,
    Messages,
    PipInstall,
    Remedy,
)
from ninjafix.model.remedies import OtherPython
from ninjafix.model.versions import parse_version
from ninjafix.system.cache import data_beside

_SYNTAX_SINCE = {"invalid": "3.6", "annotations": "3.7", "type": "3.10"}
_NEW_ENVIRONMENT = "This makes an environment with it; install torch and the project there."


FAILURE = Failure(
    "python-unfit",
    rank=60,
    summary="The project was written for another version of Python or of setuptools.",
    cure=Manual(
        "Use the Python that the project names, or change the line that fails.",
        ("python", "--version"),
    ),
    examples=(
        "AttributeError: module 'time' has no attribute 'clock'",
        "ERROR: Package 'ops' requires a different Python: 3.8.10 not in '>=3.10'",
        "error: Invalid distribution name or version syntax: __init__-0.0.0",
    ),
    details=["It is Python {version}.", "See {frame}, line {frame_line}."],
    messages=[
        Messages(
            "requires a different Python: <version> not in '<=[^'=]{0,20}?=><wanted=3\\.\\d\\d?>",
            "requires a different Python: <version>",
            "requires Python '<=[^'=]{0,20}?=><wanted=3\\.\\d\\d?><=[^']{0,40}>' but the running Python is <version>",
            # Only syntax that a later Python added: any other SyntaxError is a typing mistake.
            "<=[=(,+](?:r?f|fr)'[^\\^]{0,160}?\\{[^\\^]{1,160}?\\^>SyntaxError: <syntax=invalid> syntax",
            "<=print\\([^\\^]{0,160}?(?:file|end|flush)=[^\\^]{1,80}?\\^>SyntaxError: <syntax=invalid> syntax",
            "SyntaxError: future feature <syntax=annotations> is not defined",
            "<=(?:list|dict|tuple|set|type)\\[.{1,200}?>TypeError: '<syntax=type>' object is not subscriptable",
            "TypeError: unsupported operand type(s) for <=:'><syntax=type>' and '<=NoneType|type>",
        ),
        Messages(
            "setup.py', line <=[^\\^]{1,200}?\\^>SyntaxError: <syntax=invalid> syntax",
            needs="python-2",
        ),
        Messages(r"<=build/(?:lib|temp)\.>linux-x86_64-<version=2\.7>", needs=PYTHON, weak=True),
    ],
)


def more_messages() -> Iterator[Messages]:
    table = data_beside(__file__)
    for row in table["removed"]:
        older = f"3.{row['minor'] - 1}"
        cure = f"Change that line ({row['change']}), or use Python {older}. {_NEW_ENVIRONMENT}"
        summary = f"This Python is too new: 3.{row['minor']} removed {row['what']}."
        yield Messages(*row["errors"], summary=summary, cure=OtherPython(cure, older))
    for row in table["setuptools"]:
        yield Messages(
            row["error"],
            needs=row.get("needs", ""),
            summary="The installed setuptools does not suit this project.",
            cure=PipInstall(row["cause"], (row["requirement"],)),
        )


def describe(host: Host, facts: Facts) -> str:
    needed = _needed(host, facts)
    return f"This Python is too old: the project needs Python {needed} or later." if needed else ""


def remedy(host: Host, facts: Facts) -> Remedy | None:
    needed = _needed(host, facts)
    command = host.work.command
    if not needed:
        return None
    is_python_3 = (facts["version"] or host.python).startswith("3")
    if needed == "3.6" and command[:1] == ("python",) and not is_python_3:
        return Manual("Use Python 3.", ("python3", *command[1:]))
    return OtherPython(
        f"Use a newer Python. {_NEW_ENVIRONMENT}", max(needed, "3.10", key=parse_version)
    )


def _needed(host: Host, facts: Facts) -> str:
    """Return the version that the project needs, if the one that ran it may be older."""
    running = facts["version"] or host.python
    since = "3.6" if facts["version"].startswith("2") else _SYNTAX_SINCE.get(facts["syntax"], "")
    needed = facts["wanted"] or since
    return needed if parse_version(running) < parse_version(needed) else ""
