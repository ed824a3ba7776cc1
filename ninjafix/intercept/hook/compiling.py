"""Tells ninjafix what setuptools is about to compile, or stops it where that is forbidden."""

import contextlib
import os
import sys

from .common import ask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def announce_builds(module: "Any", project: str) -> None:
    """`module` is distutils' build_ext."""
    build = module.build_ext.build_extensions

    def patched(command: "Any") -> None:
        import json
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            listed = os.path.join(folder, "sources")
            with open(listed, "w") as file:
                json.dump(list(map(_described, command.extensions)), file)
            event = ask("compiling", project, os.path.abspath(command.build_temp), listed)
        try:
            build(command)
        finally:
            if os.path.exists(event):
                os.remove(event)

    module.build_ext.build_extensions = patched


def lock_builds(module: "Any") -> None:
    """setuptools links after ninja has ended. Until then no other command may touch the objects."""
    build = module.build_ext.build_extension

    def patched(command: "Any", extension: "Any") -> None:
        import fcntl

        os.makedirs(command.build_temp, exist_ok=True)
        path = os.path.abspath(os.path.join(command.build_temp, "lock"))
        with open(path, "a+") as lock:
            with contextlib.suppress(OSError):  # some network file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_SH)
            try:
                build(command, extension)
            finally:
                with contextlib.suppress(OSError):
                    os.remove(path)

    module.build_ext.build_extension = patched


def _described(extension: "Any") -> "Any":
    flags = extension.extra_compile_args
    flags = flags.get("nvcc", []) if isinstance(flags, dict) else flags or []
    return [os.path.abspath(str(each)) for each in extension.sources], list(map(str, flags))


def forbid_builds(module: "Any", project: str) -> None:
    """`module` is distutils' dist. A setup.py that caught an error would build without kernels."""
    run = module.Distribution.run_command

    def patched(distribution: "Any", name: str) -> None:
        if name == "build_ext" and distribution.ext_modules:
            print(ask("forbidden", project), file=sys.stderr, flush=True)
            os._exit(1)
        run(distribution, name)

    module.Distribution.run_command = patched
