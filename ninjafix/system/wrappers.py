"""Recognising the wrapper scripts that `run` puts on PATH, and finding the real programs."""

from __future__ import annotations

import os

from ninjafix.system.platform import EXE, WINDOWS

MARK = "# ninjafix "  # starts the second line of each wrapper script
BYPASS = "NINJAFIX_INSIDE"  # set for our own subprocesses: wrappers then run the real program
EVENTS = "NINJAFIX_EVENTS"  # the folder in which wrappers report to `run`
STARTED_AS = "NINJAFIX_STARTED_AS"  # the arguments of the ninjafix command, as JSON
INDEX_OPTIONS = "NINJAFIX_INDEX_OPTIONS"  # the installer's, as JSON: no file may hold a password
WHEEL_OPTIONS = "NINJAFIX_WHEEL_OPTIONS"  # likewise
PROJECT = "NINJAFIX_PROJECT"  # the source folder of the package that is being built
FORCE_BUILD = "NINJAFIX_FORCE_BUILD"  # setup.py must compile, and reuse nothing
SUPPLIED = "requirements"  # in the events folder: build requirements for this run only
STARTED = "started"  # in the events folder: a file from before the command
MAKE_SHELL = "make/sh"
SETUP_HELPER = "setup-helper"
NVCC_LAUNCHER = "make/nvcc"  # a wrapper that takes the real nvcc as its first argument
CXX_LAUNCHER = "make/cxx"  # the same for a host compiler
MAKE_TOOLS = ("make", "gmake", "cmake")


def is_wrapper(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            if WINDOWS:  # the mark is the last name in the archive that ends the program
                file.seek(-64, os.SEEK_END)
            return MARK.encode() in file.read(64)
    except OSError:
        return False


def is_real_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK) and not is_wrapper(path)


def real_program(name: str) -> str | None:
    """Return the first `name` on PATH that is not one of our wrappers."""
    paths = (os.path.abspath(os.path.join(folder, name + EXE)) for folder in os.get_exec_path())
    return next(filter(is_real_program, paths), None)


def remove_wrappers_from_path(name: str) -> None:
    """Remove our wrapper for `name` from PATH, so that tools like ccache cannot find it again."""
    kept = [d for d in os.get_exec_path() if not is_wrapper(os.path.join(d, name + EXE))]
    os.environ["PATH"] = os.pathsep.join(kept)


def restore_locale_variable() -> None:
    """In the C locale, Python sets LC_CTYPE at start. The user's programs must not inherit that."""
    if "LC_CTYPE" in os.environ and os.path.exists("/proc/self/environ"):
        with open("/proc/self/environ", "rb") as file:
            original = [e[9:] for e in file.read().split(b"\0") if e.startswith(b"LC_CTYPE=")]
        del os.environ["LC_CTYPE"]
        os.environ.update(("LC_CTYPE", os.fsdecode(value)) for value in original)
