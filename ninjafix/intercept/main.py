"""The entry point of every wrapper. It imports little, so that passing a call on is fast."""

from __future__ import annotations

import hashlib
import os
import re
import signal
import sys
from typing import NoReturn

from ninjafix.intercept.events import send_cmake_folder, send_event
from ninjafix.system.platform import WINDOWS, host_name
from ninjafix.system.wrappers import (
    BYPASS,
    MAKE_SHELL,
    MAKE_TOOLS,
    SETUP_HELPER,
    real_program,
    remove_wrappers_from_path,
    restore_locale_variable,
)

_EXTENSION_ARGUMENT = re.compile(
    r"torch/(include|lib)\b|(^| )-lcudart|/libcudart[._]|/ninjafix[^/]*/wrappers/|pybind11"
)
_QUERIES = (["--version"], ["-E"])
_NO_WORK = "ninja: no work to do.\n"


def main() -> NoReturn:
    folder, name, real, *arguments = sys.argv[1:]
    restore_locale_variable()
    if name == SETUP_HELPER:
        import json

        from ninjafix.intercept.answers import answer

        print(json.dumps(answer(folder, *arguments)))
        sys.exit()
    if "/CMakeFiles/" in os.getcwd():
        send_cmake_folder(os.getcwd().partition("/CMakeFiles/")[0], folder)
    signal.signal(signal.SIGINT, lambda number, _: sys.exit(128 + number))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    starts_make = name in MAKE_TOOLS and not os.path.exists(os.path.join(folder, MAKE_SHELL))
    if name != "cmake" or starts_make:  # otherwise it must still find the compiler wrappers
        remove_wrappers_from_path(name)
    if name == "ninja" or starts_make:
        real = real_program(name) or real
    elif not real:  # a launcher
        real, *arguments = arguments
    try:
        if starts_make and BYPASS not in os.environ and arguments[:1] not in _QUERIES:
            from ninjafix.intercept.nested import run_make

            run_make(folder, [name, *arguments])
        status = (
            None
            if BYPASS in os.environ or starts_make
            else _dispatch(folder, name, real, arguments)
        )
    except Exception as error:
        # A bug in ninjafix must not break the user's build, so run the real program.
        print(f"ninjafix: warning: {error}; running {real} without repairs", file=sys.stderr)
        warning = f"Ran {name} without repairs in {os.getcwd()}: {error}"
        send_event("warning", warning.encode(errors="replace"))
        status = None
    if status is not None:
        sys.exit(status)
    sys.stdout.flush()
    try:
        if WINDOWS:  # where exec only starts another process, and our caller would not wait for it
            import subprocess

            sys.exit(subprocess.call([real, *arguments]))
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execv(real, [real, *arguments])
    except OSError as error:
        sys.exit(f"ninjafix: cannot run {real}: {error.strerror}")


def _dispatch(folder: str, name: str, real: str, arguments: list[str]) -> int | None:
    """Handle the call and return its exit status, or return None to run the real program."""
    if name == "sh":
        from ninjafix.intercept.shell_wrapper import with_wrappers

        arguments[-1] = with_wrappers(arguments[-1], folder)
        return None
    if name == "cmake":
        if arguments[:1] == ["--build"] and arguments[1:]:
            from ninjafix.intercept.cmake import use_ninja_wrapper

            use_ninja_wrapper(arguments[1], folder)
        return None
    if name != "ninja":
        return _compile(folder, name, real, arguments)

    options = _build_options(arguments)
    if options is None:
        return None
    directory = options["-C"] = os.path.abspath(options.get("-C", ""))
    manifest = os.path.abspath(os.path.join(directory, options.get("-f", "build.ninja")))
    if not (os.path.isfile(manifest) and manifest.startswith(os.path.join(directory, ""))):
        return None
    record = _record_path(folder, manifest)
    if _is_unchanged(record) and _has_no_work(real, arguments):
        send_event("seen", os.fsencode(manifest))
        sys.stdout.write(_NO_WORK)
        return 0
    from ninjafix.intercept.ninja_wrapper import run_ninja

    status, watched = run_ninja(folder, real, manifest, options)
    if watched:
        os.makedirs(os.path.dirname(record), exist_ok=True)
        with open(record, "wb") as file:
            file.write(b"\0".join(_with_times(os.fsencode(path)) for path in watched))
    return status


def _compile(folder: str, name: str, real: str, arguments: list[str]) -> int | None:
    from ninjafix.builds.compiled import Ledger, object_of

    ledger = Ledger(folder)
    output = object_of(arguments)
    texts = map(_or_response_file, arguments)
    is_extension = name == "nvcc" or any(map(_EXTENSION_ARGUMENT.search, texts))
    if is_extension or (not output and ledger.has_repaired(arguments)):
        from ninjafix.intercept.compiler_wrapper import run_compiler

        return run_compiler(folder, [real, *arguments])
    if not output:
        return None
    # It needs no repair, but its link may have to compile it again, to match a repaired file.
    import subprocess

    status = subprocess.call([real, *arguments], close_fds=False)
    if status == 0:
        ledger.add(output, [real, *arguments])
    return status if status >= 0 else 128 - status


def _or_response_file(word: str) -> str:
    if word.startswith("@") and os.path.isfile(word[1:]):
        with open(word[1:], errors="replace") as file:
            return file.read()
    return word


def _build_options(arguments: list[str]) -> dict[str, str] | None:
    """Return ninja's options, or None if they ask for a query, a tool or several targets."""
    options = {}
    words = iter(arguments)
    for word in words:
        if word in ("-v", "--verbose", "--quiet"):
            options[word] = ""
        elif word[:2] in ("-C", "-f", "-j", "-k", "-l"):
            options[word[:2]] = word[2:] or next(words, "")
        elif word.startswith("-") or "target" in options:
            return None
        else:
            options["target"] = word
    return options


def _record_path(folder: str, manifest: str) -> str:
    """Return the file which records that this manifest was already checked on this host."""
    with open(manifest, "rb") as file:
        key = hashlib.sha256(os.fsencode(host_name() + manifest) + file.read())
    return os.path.join(folder, "checked", key.hexdigest()[:32])


def _with_times(path: bytes) -> bytes:
    """The change time also shows a file that arrived with an old time stamp."""
    status = os.stat(path) if os.path.exists(path) else None
    return b"%d,%d %s" % (status.st_mtime_ns, status.st_ctime_ns, path) if status else b"0 " + path


def _is_unchanged(record: str) -> bool:
    if not os.path.isfile(record):
        return False
    with open(record, "rb") as file:
        entries = file.read().split(b"\0")
    return all(entry == _with_times(entry.partition(b" ")[2]) for entry in entries)


def _has_no_work(ninja: str, arguments: list[str]) -> bool:
    import subprocess

    answer = subprocess.run([ninja, "-n", *arguments], capture_output=True)
    return answer.returncode == 0 and answer.stdout.rstrip().endswith(_NO_WORK.rstrip().encode())
