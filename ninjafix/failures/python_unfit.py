"""A project that was written for another version of Python, or of setuptools."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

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

CODE = "python-unfit"
_ABSTRACT = "Iterable|Iterator|Mapping|MutableMapping|MutableSet|MutableSequence|Sequence|Callable"
_SYNTAX_SINCE = {"invalid": "3.6", "annotations": "3.7", "type": "3.10"}
_NEW_ENVIRONMENT = "This makes an environment with it; install torch and the project there."


def _removed(what: str, minor: int, change: str, *templates: str) -> Messages:
    older = f"3.{minor - 1}"
    cure = f"Change that line ({change}), or use Python {older}. {_NEW_ENVIRONMENT}"
    summary = f"This Python is too new: 3.{minor} removed {what}."
    return Messages(*templates, summary=summary, cure=OtherPython(cure, older))


def _module(name: str, minor: int, change: str) -> Messages:
    return _removed(name, minor, change, f"No module named <='><name={name}><='>")


def _attribute(module: str, names: str, minor: int, change: str) -> Messages:
    return _removed(
        f"{module}.{{name}}",
        minor,
        change,
        f"module '{module}' has no attribute <='><name={names}><='>",
        f"cannot import name <='><name={names}>' from '{module}<='>",
    )


def _setuptools(template: str, cause: str, requirement: str, needs: str = "") -> Messages:
    summary = "The installed setuptools does not suit this project."
    return Messages(template, needs=needs, summary=summary, cure=PipInstall(cause, (requirement,)))


FAILURE = Failure(
    CODE,
    rank=60,
    summary="The project was written for another version of Python or of setuptools.",
    cure=Manual(
        "Use the Python that the project names, or change the line that fails.",
        ("python", "--version"),
    ),
    examples=(
        "AttributeError: module 'importlib' has no attribute 'find_loader'",
        "ERROR: Package 'ops' requires a different Python: 3.8.10 not in '>=3.10'",
        "error: Invalid distribution name or version syntax: __init__-0.0.0",
    ),
    details=["It is Python {version}.", "See {frame}, line {frame_line}."],
    messages=[
        _module("imp", 12, "use importlib"),
        _module("pipes", 13, "use shlex"),
        _module("cgi", 13, "install legacy-cgi"),
        _attribute("importlib", "find_loader", 12, "use importlib.util.find_spec"),
        _attribute("pkgutil", "find_loader|get_loader", 14, "use importlib.util.find_spec"),
        _attribute(
            "pkgutil", "ImpImporter", 12, "upgrade setuptools and pip, or the pinned package"
        ),
        _attribute("configparser", "SafeConfigParser", 12, "use ConfigParser"),
        _attribute("collections", _ABSTRACT, 10, "take it from collections.abc"),
        _attribute("inspect", "getargspec", 11, "use getfullargspec"),
        _attribute("ast", "Str|Num|NameConstant", 14, "use ast.Constant"),
        _attribute("fractions", "gcd", 9, "use math.gcd"),
        _attribute("platform", "linux_distribution|dist", 8, "use the distro package"),
        _attribute("time", "clock", 8, "use time.perf_counter"),
        _removed("readfp", 12, "use read_file", "object has no attribute 'readfp<='>"),
        _removed(
            "exec()'s changes to locals()",
            13,
            "give exec() a dictionary, and read that in place of locals()",
            "locals()['__version__']<=[~^]{0,80}>KeyError",
        ),
        _setuptools(
            "Invalid distribution name or version syntax",
            "setup() gives no valid name, and setuptools since 61 guesses one from the folder. Add "
            "name='ops' and py_modules=[] to the setup() call, or use an older setuptools.",
            "setuptools<61",
        ),
        _setuptools(
            "Multiple top-level <=packages|modules> discovered in a flat-layout",
            "setup() lists no packages, and setuptools since 61 "
            "refuses to guess. Add py_modules=[] "
            "or packages=[...] to the setup() call, or use an older setuptools.",
            "setuptools<61",
        ),
        _setuptools(
            "InvalidVersion: Invalid version",
            "setuptools since 66 rejects versions of this form.",
            "setuptools<66",
            needs="installing",
        ),
        _setuptools(
            "cannot import name 'packaging' from 'pkg_resources",
            "This torch needs a part of setuptools that 70 removed.",
            "setuptools<70",
        ),
        _setuptools(
            "cannot import name '_nt_quote_args' from 'distutils",
            "This torch needs a part of distutils that is gone.",
            "setuptools<60",
        ),
        _setuptools(
            "module '<=(?:setuptools\\._)?>distutils' has no attribute 'version<='>",
            "This torch needs a part of distutils that is gone.",
            "setuptools<59.6",
        ),
        _setuptools(
            "got an unexpected keyword argument 'strip_trailing_zero<='>",
            "This setuptools needs a newer packaging.",
            "packaging>=24.2",
        ),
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
